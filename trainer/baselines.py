"""The base sessions of the baselines, which need only class statistics and texts."""

from dataclasses import replace

import torch

from fscil_demo.model.baselines import BIMC_SETTINGS, bimc_texts, plain_names
from fscil_demo.model.checkpoint import BaseCheckpoint
from fscil_demo.model.encoders.towers import load_text
from trainer.config import TrainConfig
from trainer.data.statistics import frozen_statistics
from trainer.recipe import BaseSession, Recipe


def _means(session: BaseSession) -> BaseCheckpoint:
    statistics = frozen_statistics(session.classes, session.config)
    return BaseCheckpoint(statistics.manifest(session.config, {}), statistics.tensors())


def _zero_shot(session: BaseSession) -> BaseCheckpoint:
    config = _clip_alone(session.config)
    statistics = frozen_statistics(session.classes, config)
    texts = plain_names(load_text(config.encoders.clip), statistics.names)
    return BaseCheckpoint(statistics.manifest(config, {}), statistics.tensors() | {"name_texts": texts})


def _bimc(session: BaseSession) -> BaseCheckpoint:
    config = _clip_alone(session.config)
    statistics, tower = frozen_statistics(session.classes, config), load_text(config.encoders.clip)
    texts = [bimc_texts(tower, *words) for words in zip(statistics.names, session.described, strict=True)]
    tensors = {
        "name_texts": torch.stack([text["name"] for text in texts]),
        "sentences": torch.cat([text["sentences"] for text in texts]),
        "sentence_counts": torch.tensor([len(text["sentences"]) for text in texts]),
        "total_covariance": statistics.total_covariance(),
    }
    settings = {"alpha": 0.8, "beta": 0.3} if config.fine_grained else BIMC_SETTINGS
    return BaseCheckpoint(statistics.manifest(config, settings), statistics.tensors() | tensors)


def _clip_alone(config: TrainConfig) -> TrainConfig:
    return replace(config, encoders=replace(config.encoders, vision=()))


MEANS, ZERO_SHOT, BIMC = (Recipe(each, ("preset", "vision")) for each in (_means, _zero_shot, _bimc))
