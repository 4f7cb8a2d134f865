"""What every method offers: embed photos, learn classes, and score."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from PIL import Image
from torch import Tensor

from fscil_demo.errors import FscilError
from fscil_demo.model.base import BaseModel
from fscil_demo.model.encoders import Encoders, load_encoders


class UnlearnableError(FscilError):
    """The method cannot learn a class from what it was given."""


@dataclass(frozen=True, eq=False)
class Taught:
    """One taught class. A tuple of these is all that a visitor has taught; the rest is derived."""

    name: str
    description: str
    features: Tensor  # (photos, dim); no rows for a class known by its words
    sessions: tuple[int, ...]  # for each photo, when it was taught
    learned: Mapping[str, Tensor] = field(default_factory=dict)  # the method's own: texts, prompts


@dataclass(frozen=True)
class Stage:
    """A report from an enrollment under way."""

    title: str
    loss: float | None = None


Progress = Callable[[Stage], None]


def no_progress(stage: Stage) -> None:
    """Ignore a report."""


@dataclass(frozen=True)
class Verdict:
    """Scores for some photos. The columns are the base classes and then the taught ones."""

    probabilities: Tensor  # (photos, classes): given that the photo shows a known class; rows sum to 1
    known: Tensor  # (photos,): the probability that it does


class Classifier(Protocol):
    """A base model and some taught classes, ready to score."""

    @property
    def prototypes(self) -> Tensor:
        """(classes, dim): where each class sits among the features."""

    def score(self, features: Tensor) -> Verdict:
        """Score (photos, dim) features, each photo by itself."""


class Method(ABC):
    """A way to add classes to a base model. It never changes, so all visitors share one."""

    # Whether a taught photo always gets its own name back. Off for baselines, which run as published.
    remembers_photos = False

    def __init__(self, base: BaseModel) -> None:
        self.base = base

    @property
    def encoders(self) -> Encoders:
        """The encoders, loaded at first use."""
        return load_encoders(self.base.manifest.encoders)

    def embed(self, photos: Sequence[Image.Image]) -> Tensor:
        """Return (photos, dim) features."""
        return self.encoders.embed(photos) if photos else self.base.tensors["means"][:0]

    @abstractmethod
    def learn(self, lessons: Sequence[Taught], progress: Progress = no_progress) -> list[Taught]:
        """Return the classes of one session with ``learned`` filled in."""

    @abstractmethod
    def classifier(self, taught: Sequence[Taught]) -> Classifier:
        """Derive everything that scoring needs."""
