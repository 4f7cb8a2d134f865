"""What a method gives the training loop: a network, and stages of steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trainer.config import LoopSettings
from trainer.papers.pictures import Pictures, Views

_MIN_STEPS, _MIN_BATCH = 16, 8  # a batch shrinks until an epoch has this many steps
_RATES_BATCH = 128  # the batch that the settings' rates are for
_MEAN_PHOTOS = 16


@dataclass(frozen=True)
class Step:
    """One update. Its loss is a mean over rows, so processes and micro-batches can share them out exactly."""

    rows: int
    losses: Callable[[Tensor], dict[str, Tensor]]  # each weighted term's mean over the given rows
    photos: Callable[[Tensor], Tensor]  # which of the pictures the given rows need
    images_per_row: int = 1
    shared_images: int = 0  # those that any choice of rows needs

    @property
    def images(self) -> int:
        """How many images pass through the encoder."""
        return self.rows * self.images_per_row + self.shared_images


@dataclass(frozen=True)
class Group:
    """Parameters that share an optimiser."""

    parameters: Sequence[nn.Parameter]
    rate: float
    optimiser: str = "sgd"


@dataclass(frozen=True)
class Stage:
    """Some epochs on one kind of step."""

    name: str
    epochs: int
    steps: int  # in an epoch
    groups: Sequence[Group]
    decay: Callable[[float], float]  # the factor on their rates after so many epochs
    draw: Callable[[torch.Generator], Iterator[Step]]  # an epoch's steps
    before_epoch: Callable[[int], None] = field(default=lambda epoch: None)


class Learner(nn.Module, ABC):
    """A method in training. It stays in evaluation mode: batch statistics would tie a photo to its batch."""

    encoder: nn.Module
    size: int
    unit_features: bool

    def __init__(self, pictures: Pictures, settings: LoopSettings) -> None:
        super().__init__()
        self.pictures = pictures
        self.batch_size = min(
            settings.batch_size, max(_MIN_BATCH, len(pictures.rows) // _MIN_STEPS), len(pictures.rows)
        )
        self.rate_factor = self.batch_size / _RATES_BATCH
        self.batch_steps = len(pictures.rows) // self.batch_size

    @abstractmethod
    def stages(self) -> list[Stage]:
        """Return the stages in order."""

    @abstractmethod
    def stored(self) -> tuple[dict[str, Tensor], dict[str, float]]:
        """Return the tensors and settings that the app needs, apart from the encoder's weights."""

    @property
    def device(self) -> torch.device:
        """Where the network is."""
        return next(self.encoder.parameters()).device

    def forward(self, step: Step, rows: Tensor) -> dict[str, Tensor]:
        """Return the step's losses. They go through here so that mixed precision and other processes see them."""
        return step.losses(rows.cpu())  # with several GPUs, the wrapper has moved them

    def pixels(self, views: Views) -> Tensor:
        """Return the views at the encoder's size."""
        return self.pictures.render(views, self.size, self.device)

    def encode(self, pixels: Tensor) -> Tensor:
        """Return (photos, dim) features in float32."""
        features = self.encoder(pixels).float()
        return F.normalize(features, dim=-1) if self.unit_features else features

    def exactly(self) -> AbstractContextManager[object]:
        """Leave mixed precision: half precision would blur the small gaps between cosines."""
        return torch.autocast(self.device.type, enabled=False)

    def batches(self, generator: torch.Generator) -> Iterator[Views]:
        """Yield an epoch's batches: every photo once, but for the few that would not fill one."""
        order = self.pictures.rows[torch.randperm(len(self.pictures.rows), generator=generator)]
        for photos in order.split(self.batch_size)[: self.batch_steps]:
            yield self.pictures.augmented(photos, generator)

    @torch.no_grad()
    def class_means(self) -> Tensor:
        """Return (classes, dim): the mean feature of a few of each class's photos."""
        views = (self.pictures.plain(rows[:_MEAN_PHOTOS]) for rows in self.pictures.members)
        return torch.stack([self.encode(self.pixels(each)).mean(0) for each in views])
