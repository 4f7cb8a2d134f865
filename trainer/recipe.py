"""How the trainer makes one method's base model. ``fscil_demo/model/registry.py`` says which recipe a method has."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from fscil_demo.model.manifest import EncoderNames
from fscil_demo.model.registry import METHODS
from trainer.config import LoopSettings, TrainConfig
from trainer.data.classes import MIN_PHOTOS, Classes, require_photos

if TYPE_CHECKING:
    from fscil_demo.model.checkpoint import BaseCheckpoint


@dataclass(frozen=True)
class BaseSession:
    """What a recipe is given."""

    classes: Classes
    config: TrainConfig
    descriptions: Mapping[str, str] = field(default_factory=dict)
    domains: Sequence[Classes] = ()  # further data sets for episodes; they do not become classes
    out: Path | None = None  # where a method that trains its encoder keeps its checkpoint and metrics

    @property
    def described(self) -> list[str]:
        """Each class's description, or ""."""
        return [self.descriptions.get(name, "") for name in self.classes]


@dataclass(frozen=True)
class Recipe:
    """A method's training, and which of the options that only some methods have it uses."""

    train: Callable[[BaseSession], "BaseCheckpoint"]
    options: tuple[str, ...]
    encoders: EncoderNames | None = None  # its own, in place of a preset's
    settings: type[LoopSettings] | None = None  # of a method that trains its encoder


def recipe_of(method: str) -> Recipe:
    """Return the recipe of a registered method."""
    return pkgutil.resolve_name(METHODS[method].recipe)


def train(session: BaseSession) -> "BaseCheckpoint":
    """Return the base model of the session's classes."""
    for each in (session.classes, *session.domains):
        require_photos(each, MIN_PHOTOS)
    return recipe_of(session.config.method).train(session)
