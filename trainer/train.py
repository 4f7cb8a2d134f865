"""The base session: from class folders to a base model."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from fscil_demo.model.baselines import BIMC_SETTINGS, bimc_texts, plain_names
from fscil_demo.model.checkpoint import BaseCheckpoint
from fscil_demo.model.encoders.text import TextTower
from fscil_demo.model.encoders.towers import load_text, load_towers
from trainer.config import TrainConfig
from trainer.data.features import FeatureCache
from trainer.data.folders import Classes, at_most, require_photos
from trainer.data.statistics import MIN_PHOTOS, Statistics, gather
from trainer.lrt_fast.train import train_lrt_fast

_DOMAIN_PHOTOS = 60


def train(
    classes: Classes,
    config: TrainConfig,
    descriptions: Mapping[str, str] | None = None,
    domains: Sequence[Classes] = (),
    out: Path | None = None,
) -> BaseCheckpoint:
    """Return the base model of these classes.

    Args:
        domains: further data sets for ``lrt-fast``'s episodes. They do not become classes.
        out: where a method that trains its encoder keeps its checkpoint and metrics.
    """
    for each in (classes, *domains):
        require_photos(each, MIN_PHOTOS)
    if config.settings:
        from trainer.papers.train import train_paper

        with tempfile.TemporaryDirectory() as scratch:
            return train_paper(classes, config, descriptions or {}, out or Path(scratch))
    cache = FeatureCache(load_towers(config.used_encoders))
    statistics = gather(embedded(classes, cache, config.photos_per_class), cache, config.seed)
    described = [(descriptions or {}).get(name, "") for name in statistics.names]

    tensors = statistics.tensors()
    settings: dict[str, float] = {}
    if config.method == "lrt-fast":
        others = [
            {name: cache.read(files) for name, files in embedded(domain, cache, _DOMAIN_PHOTOS).items()}
            for domain in domains
        ]
        own, settings = train_lrt_fast(statistics, described, others, config)
        tensors |= own
    elif config.method == "zero-shot":
        tensors["name_texts"] = plain_names(load_text(config.encoders.clip), statistics.names)
    elif config.method == "bimc":
        tensors |= _bimc_tensors(load_text(config.encoders.clip), statistics, described)
        settings = {"alpha": 0.8, "beta": 0.3} if config.fine_grained else BIMC_SETTINGS
    return BaseCheckpoint(statistics.manifest(config, settings), tensors)


def embedded(classes: Classes, cache: FeatureCache, most: int | None = None, least: int = MIN_PHOTOS) -> Classes:
    """Embed up to ``most`` photos of each class, and return the classes without the unreadable ones."""
    chosen = at_most(classes, most)
    unreadable = cache.fill([file for files in chosen.values() for file in files])
    readable = {name: [file for file in files if file not in unreadable] for name, files in chosen.items()}
    require_photos(readable, least, "readable photo")
    return readable


def _bimc_tensors(tower: TextTower, statistics: Statistics, descriptions: Sequence[str]) -> dict[str, Tensor]:
    texts = [bimc_texts(tower, *words) for words in zip(statistics.names, descriptions, strict=True)]
    return {
        "name_texts": torch.stack([text["name"] for text in texts]),
        "sentences": torch.cat([text["sentences"] for text in texts]),
        "sentence_counts": torch.tensor([len(text["sentences"]) for text in texts]),
        "total_covariance": statistics.total_covariance(),
    }
