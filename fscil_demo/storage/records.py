"""What the history holds: events, and classes without their tensors."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, get_args

from fscil_demo.inputs.boxes import Box
from fscil_demo.inputs.names import count, name_key, taught_from

Kind = Literal["enroll", "retire", "remove", "rename", "drop", "undo", "restore", "import", "predict", "experiment"]
KINDS = frozenset(get_args(Kind))
CHANGES = KINDS - {"predict", "experiment"}  # the steps


@dataclass(frozen=True)
class Event:
    """One line of the history. ``name`` is None for the answer "none of these", and for a deleted class."""

    kind: Kind
    name: str | None
    photos: int | None = None
    base_accuracy: float | None = None
    file: str | None = None
    probability: float | None = None
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    classes: int | None = None  # taught ones, after the step
    detail: str | None = None  # an old name, an experiment's JSON, or a number of deleted classes
    undo_to: int | None = None  # the step whose classes an undo brings back; 0 for none at all
    kept: bool = False  # whether one can go back to this step
    id: int | None = None

    def summary(self, with_accuracy: bool = True) -> str:
        """Return the event in plain words."""
        if self.kind == "predict":
            answer = f"{self.name} ({self.probability:.0%})" if self.name else "none of these"
            return f"Tried {self.file or 'a photo'}: {answer}"
        name = self.name or "a class (since deleted)"
        if self.kind == "enroll":
            accuracy = f"; base accuracy {self.base_accuracy:.1%}" if with_accuracy else ""
            return f"Taught {name} from {taught_from(self.photos or 0)}{accuracy}"
        if self.kind in ("undo", "restore"):
            done = "Undid the last step" if self.kind == "undo" else "Went back to an earlier step"
            lost = count(int(self.detail or 0), "class")
            return (
                f"{done}, without {lost} that cannot come back, having been deleted for good" if self.detail else done
            )
        return {
            "retire": f"Removed {name}, keeping its photos for an undo",
            "remove": f"Removed {self.name}"
            if self.name
            else f"Removed {count(int(self.detail or 1), 'class')} for good",
            "rename": f"Renamed {self.detail} to {name}" if self.name else f"Renamed {name}",
            "drop": f"Removed a photo of {name}",
            "import": f"Imported {name}",
            "experiment": f"Ran an experiment on {name}",
        }[self.kind]


@dataclass(frozen=True)
class StoredClass:
    """One version of a taught class. A version never changes, so going back is choosing old versions."""

    name: str
    description: str = ""
    source: str = ""  # the article that the description came from, if any
    photos: tuple[str, ...] = ()  # their ids
    sessions: tuple[int, ...] = ()  # for each photo, when it was taught
    boxes: tuple[Box | None, ...] = ()  # for each photo, where the teacher said that the thing is
    id: int | None = None  # None until it is saved
    lineage: int = 0  # its identity: the id of its first version, or 0 until that is saved

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", self.boxes or (None,) * len(self.photos))

    @property
    def key(self) -> str:
        """What other spellings of its name have in common."""
        return name_key(self.name)
