"""One pass over the base classes' features, holding one class in memory at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fscil_demo.evaluation.sampling import draw_shots
from fscil_demo.inputs.files import File
from fscil_demo.model.encoders.towers import load_towers
from fscil_demo.model.manifest import Manifest
from trainer.config import TrainConfig
from trainer.data.classes import Classes
from trainer.data.features import FeatureCache

PROBES = 10  # held-out photos of each class, or a fifth of a small one
SAMPLE = 24  # training photos of each class kept for negatives and episodes
FOLDS = 4


@dataclass(frozen=True)
class Statistics:
    """What the methods need of the base classes. Class ``c`` belongs to fold ``c % FOLDS``."""

    names: tuple[str, ...]
    counts: Tensor  # (classes,) training photos
    means: Tensor  # (classes, dim)
    scatters: Tensor  # (FOLDS, dim, dim) about the class means
    probes: tuple[Tensor, ...]  # for each class, features that are in no mean and no scatter
    samples: tuple[Tensor, ...]

    def classes(self, without_fold: int | None = None) -> list[int]:
        """Return the numbers of the classes outside one fold, or of all."""
        return [index for index in range(len(self.names)) if index % FOLDS != without_fold]

    def tensors(self, without_fold: int | None = None) -> dict[str, Tensor]:
        """Return the tensors that every method's base model has, for those classes."""
        kept = self.classes(without_fold)
        probes, probe_classes = stack_classes([self.probes[index] for index in kept])
        return {"means": self.means[kept], "probes": probes.half(), "probe_classes": probe_classes}

    def manifest(self, config: TrainConfig, settings: dict[str, float], without_fold: int | None = None) -> Manifest:
        """Return the manifest of a base model of those classes."""
        kept = self.classes(without_fold)
        return Manifest(
            method=config.method,
            encoders=config.encoders,
            classes=tuple(self.names[index] for index in kept),
            settings=settings,
            training_photos=int(self.counts[kept].sum()),
        )

    def covariance(self, without_fold: int | None = None) -> Tensor:
        """Return the within-class covariance of those classes."""
        scatter = self.scatters[[fold for fold in range(FOLDS) if fold != without_fold]].sum(0)
        return scatter / (self.counts[self.classes(without_fold)] - 1).sum()

    def total_covariance(self) -> Tensor:
        """Return the covariance of all training features about their common mean."""
        offsets = self.means - self.counts @ self.means / self.counts.sum()
        return (self.scatters.sum(0) + offsets.T @ (self.counts[:, None] * offsets)) / (self.counts.sum() - 1)


def hold_out(name: str, files: Sequence[File], seed: int) -> tuple[list[File], list[File]]:
    """Return a class's probes, and its training photos."""
    mixed, probes = draw_shots(files, name, seed), max(1, min(PROBES, len(files) // 5))
    return mixed[:probes], mixed[probes:]


def gather(classes: Mapping[str, Sequence[File]], cache: FeatureCache, seed: int) -> Statistics:
    """Hold out each class's probes, and sum up the rest."""
    means, counts, probes, samples, scatters = [], [], [], [], None
    for index, (name, files) in enumerate(classes.items()):
        held_out, training = map(cache.read, hold_out(name, files, seed))
        deviations = training - training.mean(0)
        if scatters is None:
            scatters = torch.zeros(FOLDS, training.shape[1], training.shape[1])
        scatters[index % FOLDS] += deviations.T @ deviations
        means.append(training.mean(0))
        counts.append(float(len(training)))
        probes.append(held_out)
        samples.append(training[:SAMPLE].clone())
    assert scatters is not None
    return Statistics(tuple(classes), torch.tensor(counts), torch.stack(means), scatters, tuple(probes), tuple(samples))


def frozen_statistics(classes: Classes, config: TrainConfig) -> Statistics:
    """Embed the classes with the pretrained encoders, and sum them up."""
    cache = FeatureCache(load_towers(config.encoders))
    return gather(cache.embedded(classes, config.photos_per_class), cache, config.seed)


def stack_classes(groups: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the groups' rows as one tensor, and each row's group."""
    return torch.cat(list(groups)), torch.arange(len(groups)).repeat_interleave(torch.tensor([len(g) for g in groups]))
