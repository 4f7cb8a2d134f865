"""``lrt-fast``'s base session: class statistics, texts, and settings learned from episodes."""

import random
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import torch
from torch import Tensor
from tqdm import tqdm

from fscil_demo.model.checkpoint import BaseCheckpoint
from fscil_demo.model.encoders.towers import load_text, load_towers
from fscil_demo.model.encoders.words import encode_descriptions, encode_names
from fscil_demo.model.lrt_fast.method import LrtFast
from fscil_demo.model.lrt_fast.metric import Metric
from fscil_demo.model.lrt_fast.parts import switched_off
from fscil_demo.model.lrt_fast.settings import Settings
from fscil_demo.model.lrt_fast.vocabulary import encode_vocabulary
from trainer.config import TrainConfig
from trainer.data.features import FeatureCache
from trainer.data.statistics import FOLDS, Statistics, frozen_statistics
from trainer.lrt_fast.episodes import RECIPES, Episode, Pool, draw_episodes
from trainer.lrt_fast.fit import fit_settings
from trainer.recipe import BaseSession, Recipe

MIN_CLASSES_FOR_EPISODES = 20  # with fewer, the starting settings are better than what could be learned
_DOMAIN_PHOTOS = 60
_NEGATIVES = 6  # for each class
_EPISODES_PER_FOLD = len(RECIPES)
_EPISODES_PER_DOMAIN = 2 * len(RECIPES)


def _train(session: BaseSession) -> BaseCheckpoint:
    config, cache = session.config, FeatureCache(load_towers(session.config.encoders))
    statistics = frozen_statistics(session.classes, config)
    domains = [
        {name: cache.read(files) for name, files in cache.embedded(domain, _DOMAIN_PHOTOS).items()}
        for domain in session.domains
    ]
    tensors, settings = _fit(statistics, session.described, domains, config)
    return BaseCheckpoint(statistics.manifest(config, settings), tensors)


def _fit(
    statistics: Statistics, descriptions: Sequence[str], domains: Sequence[Mapping[str, Tensor]], config: TrainConfig
) -> tuple[dict[str, Tensor], dict[str, float]]:
    """Return the method's tensors and settings."""
    off = switched_off(config.without)
    start = asdict(Settings()) | off
    whole = _method(statistics, descriptions, None, start, config)
    if not config.epochs or len(statistics.names) < MIN_CLASSES_FOR_EPISODES:
        tqdm.write(
            f"Keeping the starting settings: episodes need {MIN_CLASSES_FOR_EPISODES} classes and an epoch.",
            sys.stderr,
        )
        return dict(whole.base.tensors), start

    rng = random.Random(config.seed)
    episodes: list[Episode] = []
    with tqdm(total=FOLDS * _EPISODES_PER_FOLD + len(domains) * _EPISODES_PER_DOMAIN, desc="Episodes") as bar:
        for pool, number in _pools(statistics, descriptions, domains, whole, config):
            for episode in draw_episodes(pool, number, rng):
                episodes.append(episode)
                bar.update()
    return dict(whole.base.tensors), fit_settings(episodes, start, frozenset(off), config.epochs, rng)


def _pools(
    statistics: Statistics,
    descriptions: Sequence[str],
    domains: Sequence[Mapping[str, Tensor]],
    whole: LrtFast,
    config: TrainConfig,
) -> list[tuple[Pool, int]]:
    """Each fold of base classes is new to a model of the other folds; each other domain is new to the whole."""
    pools = []
    described = dict(zip(statistics.names, descriptions, strict=True))
    for fold in range(FOLDS):
        method = _method(statistics, descriptions, fold, whole.base.manifest.settings, config)
        held_out = range(fold, len(statistics.names), FOLDS)
        classes = {statistics.names[c]: torch.cat([statistics.probes[c], statistics.samples[c]]) for c in held_out}
        pools.append((Pool(method, classes, described, favour_new=False, strangers=None), _EPISODES_PER_FOLD))
    for domain in domains:
        others = [features for other in domains if other is not domain for features in other.values()]
        pools.append(
            (
                Pool(whole, domain, {}, favour_new=True, strangers=torch.cat(others) if others else None),
                _EPISODES_PER_DOMAIN,
            )
        )
    return pools


def _method(
    statistics: Statistics,
    descriptions: Sequence[str],
    without_fold: int | None,
    settings: dict[str, float],
    config: TrainConfig,
) -> LrtFast:
    """Return the method on a base model that knows nothing of one fold's classes."""
    tower = load_text(config.encoders.clip)
    kept = statistics.classes(without_fold)
    names, samples = [statistics.names[c] for c in kept], [statistics.samples[c] for c in kept]
    covariance = statistics.covariance(without_fold)
    name_texts = encode_names(tower, names)
    metric, centre = Metric(covariance), statistics.means[kept].mean(0)
    tensors = {
        **statistics.tensors(without_fold),
        "covariance": covariance,
        "tightness": torch.stack([_mean_pair_cosine(metric.directions(sample - centre)) for sample in samples]),
        "name_texts": name_texts,
        "description_texts": encode_descriptions(tower, [(statistics.names[c], descriptions[c]) for c in kept]),
        # Not the probes: prompts tuned against those would flatter the base accuracy measured on them.
        "negatives": torch.cat([sample[:_NEGATIVES] for sample in samples]).half(),
        **encode_vocabulary(tower, name_texts),
    }
    return LrtFast(BaseCheckpoint(statistics.manifest(config, settings, without_fold), tensors))


def _mean_pair_cosine(directions: Tensor) -> Tensor:
    photos = len(directions)
    return (directions.sum(0).square().sum() - photos) / (photos * (photos - 1))


RECIPE = Recipe(_train, ("preset", "vision", "without", "epochs", "domain"))
