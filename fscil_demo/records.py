"""What the history holds: events, and classes without their tensors."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from fscil_demo.names import name_key, taught_from

Kind = Literal["enroll", "retire", "remove", "rename", "drop", "undo", "restore", "import", "predict", "experiment"]


@dataclass(frozen=True)
class Event:
    """One line of the history. A prediction's ``name`` is its answer: None for "none of these"."""

    kind: Kind
    name: str | None
    photos: int | None = None
    base_accuracy: float | None = None
    file: str | None = None
    probability: float | None = None
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    classes: int | None = None  # taught ones, after the step
    detail: str | None = None  # a renamed class's old name, or an experiment's results as JSON
    undo_to: int | None = None  # the step whose classes an undo brings back; 0 for none at all
    kept: bool = False  # whether one can go back to this step
    id: int | None = None

    def summary(self, with_accuracy: bool = True) -> str:
        """Return the event in plain words."""
        if self.kind == "predict":
            answer = f"{self.name} ({self.probability:.0%})" if self.name else "none of these"
            return f"Tried {self.file or 'a photo'}: {answer}"
        if self.kind == "enroll":
            accuracy = f"; base accuracy {self.base_accuracy:.1%}" if with_accuracy else ""
            return f"Taught {self.name} from {taught_from(self.photos or 0)}{accuracy}"
        return {
            "retire": f"Removed {self.name}, keeping its photos for an undo",
            "remove": f"Removed {self.name}",
            "rename": f"Renamed {self.detail} to {self.name}",
            "drop": f"Removed a photo of {self.name}",
            "undo": "Undid the last step",
            "restore": "Went back to an earlier step",
            "import": f"Imported {self.name}",
            "experiment": f"Ran an experiment on {self.name}",
        }[self.kind]


@dataclass(frozen=True)
class StoredClass:
    """One version of a taught class. A version never changes, so going back is choosing old versions."""

    name: str
    description: str = ""
    source: str = ""  # the article that the description came from, if any
    photos: tuple[str, ...] = ()  # their ids
    sessions: tuple[int, ...] = ()  # for each photo, when it was taught
    id: int | None = None  # None until it is saved
    lineage: int | None = None  # the id of the class's first version

    @property
    def key(self) -> str:
        """What other spellings of its name have in common."""
        return name_key(self.name)
