"""What every method offers: embed photos, learn classes, and score."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn

from fscil_demo.errors import FscilError
from fscil_demo.inputs.boxes import Box
from fscil_demo.model.checkpoint import BaseCheckpoint
from fscil_demo.model.encoders.device import DeviceSpec, choose_device_spec
from fscil_demo.model.encoders.text import TextTower
from fscil_demo.model.encoders.towers import ImageTower, embed, embed_batch, load_text, load_towers


class UnlearnableError(FscilError):
    """The method cannot learn a class from what it was given."""


@dataclass(frozen=True, eq=False)
class TaughtClass:
    """One taught class. A tuple of these is all that a visitor has taught; the rest is derived."""

    name: str
    description: str
    features: Tensor  # (photos, dim); no rows for a class known by its words
    sessions: tuple[int, ...]  # for each photo, when it was taught
    learned: Mapping[str, Tensor] = field(default_factory=dict)  # the method's own: texts, prompts
    boxes: tuple[Box, ...] = ()  # for each photo, where the thing is; none at all if nobody has looked
    views: Mapping[str, Tensor] = field(default_factory=dict)  # what finding it in a scene needs, if anything


class Glimpse(NamedTuple):
    """What the encoder that has patches makes of a whole photo."""

    feature: Tensor  # (dim,)
    patches: Tensor  # (side, side, dim)


@dataclass(frozen=True)
class ProgressReport:
    """A report from an enrollment under way."""

    title: str
    loss: float | None = None


Progress = Callable[[ProgressReport], None]


def no_progress(stage: ProgressReport) -> None:
    """Ignore a report."""


@dataclass(frozen=True)
class Verdict:
    """Scores for some photos. The columns are the base classes and then the taught ones."""

    probabilities: Tensor  # (photos, classes): given that the photo shows a known class; rows sum to 1
    known: Tensor  # (photos,): the probability that it does
    # (photos, classes): what the words and what the pictures add to each class's logit, where a method has them
    text: Tensor | None = None
    picture: Tensor | None = None
    fits: Tensor | None = None  # (photos, classes): what ``known`` would be were that class the only one


@dataclass(frozen=True)
class Borrowing:
    """What the text graph did for one class."""

    weights: Tensor  # for each of the first columns, how much of that class's prototype it drew on
    trust: float | None = None  # in its name, from 0 to 1


class Classifier(ABC):
    """A base model and some taught classes, ready to score."""

    prototypes: Tensor  # (classes, dim): where each class sits among the features

    @abstractmethod
    def score(self, features: Tensor) -> Verdict:
        """Score (photos, dim) features, each photo by itself."""

    def borrowing(self, column: int) -> Borrowing | None:
        """Explain a taught class's prototype, if the method has a graph."""
        return None

    def is_kind(self, column: int) -> bool:
        """Say whether a taught class is known to be a kind of thing, such as "beagle", and not one object."""
        return False


class Method(ABC):
    """A way to add classes to a base model. It never changes, so all visitors share one."""

    # Whether a taught photo always gets its own name back. Off for methods that run as published.
    remembers_photos = False
    needs_photos = False  # whether it cannot learn a class from words alone
    switches: Mapping[str, str] = {}  # its parts that an experiment can turn off, each with its title

    def __init__(self, base: BaseCheckpoint) -> None:
        self.base = base

    @cached_property
    def towers(self) -> tuple[ImageTower, ...]:
        """The image encoders, loaded at first use."""
        return self.towers_on(choose_device_spec())

    def towers_on(self, spec: DeviceSpec) -> tuple[ImageTower, ...]:
        """Load the image encoders."""
        return load_towers(self.base.manifest.encoders, spec)

    @property
    def text(self) -> TextTower:
        """The text encoder, loaded at first use. Only learning needs it."""
        return load_text(self.base.manifest.encoders.clip)

    def embed(self, photos: Sequence[Image.Image]) -> Tensor:
        """Return (photos, dim) features."""
        return embed(self.towers, photos) if photos else self.base.tensors["means"][:0]

    def glimpse(self, photos: Sequence[Image.Image]) -> tuple[Tensor, Sequence[Glimpse | None]]:
        """Return the same for a batch of photos, and with it what ``patch_tower`` saw of each."""
        if not photos or (tower := self.patch_tower) is None:
            return self.embed(photos), [None] * len(photos)
        each = embed_batch(self.towers, photos)
        features, patches = each[self.towers.index(tower)]
        assert patches is not None
        return torch.cat([one.features for one in each], dim=1), [*map(Glimpse, features, patches)]

    @property
    def patch_tower(self) -> ImageTower | None:
        """The encoder by whose patches things are found within a photo, if the method has one."""
        return None

    @cached_property
    def patch_dim(self) -> int | None:
        """The length of one of its patches."""
        tower = self.patch_tower
        return tower.look([Image.new("RGB", (1, 1))], 2, 2)[1].shape[-1] if tower else None

    @abstractmethod
    def learn(
        self, supports: Sequence[TaughtClass], known: Sequence[TaughtClass] = (), progress: Progress = no_progress
    ) -> list[TaughtClass]:
        """Return the classes of one session with ``learned`` filled in.

        Args:
            known: the other taught classes, which stay as they are.
        """

    @abstractmethod
    def classifier(self, taught: Sequence[TaughtClass]) -> Classifier:
        """Derive everything that scoring needs."""

    def without(self, switches: Sequence[str]) -> "Method":
        """Return this method with some of its ``switches`` off."""
        return self

    def baselines(self) -> dict[str, "Method"]:
        """Return methods to compare with, besides class means. Each reads the first columns of this one's features."""
        return {}

    def _require_photos(self, supports: Sequence[TaughtClass]) -> None:
        if bare := [one.name for one in supports if not len(one.features)]:
            method = self.base.manifest.method
            raise UnlearnableError(f'The method {method} cannot learn "{bare[0]}" from words alone. Add a photo.')

    def _with_means(self, taught: Sequence[TaughtClass]) -> Tensor:
        """Return (classes, dim): each class's mean feature (LRT's Eq. 2), or zeros if it has no photos."""
        rows = (one.features.sum(0) / max(1, len(one.features)) for one in taught)
        return torch.vstack([self.base.tensors["means"], *rows])

    def _trained_tower(self, encoder: nn.Module, size: int, spec: DeviceSpec, unit: bool = True) -> ImageTower:
        """Return the encoder with the weights that the base model holds for it."""
        encoder.load_state_dict(self.base.part("encoder"))
        return ImageTower.of(encoder, self.base.part_digest("encoder"), size, spec, unit)
