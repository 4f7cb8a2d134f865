"""Labelled photos, whatever layout they came in."""

from collections import Counter
from collections.abc import Collection as Among
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fscil_demo.errors import FscilError, UnclearError, printable
from fscil_demo.inputs.boxes import Box, turned
from fscil_demo.inputs.collection.labels import Mark
from fscil_demo.inputs.files import File
from fscil_demo.inputs.names import check_class_count, check_photo_count, count, listed
from fscil_demo.inputs.photos import stored_shape
from fscil_demo.inputs.tree import Skipped


@dataclass(frozen=True)
class LabelledPhoto:
    """A photo under one class. One that shows several classes is in its collection once for each."""

    file: File
    label: str
    split: str | None  # "train", "validation" or "test"
    marks: tuple[Mark, ...] = ()

    @property
    def boxes(self) -> list[Box]:
        """Where the class is, in shares of the upright photo. This opens the photo, for its size."""
        if all(mark.in_shares for mark in self.marks):
            found: list[Sequence[float]] = [mark.corners for mark in self.marks]
        else:
            found = [_in_shares(mark, *stored_shape(self.file)) for mark in self.marks]
        boxes = (Box(*(min(1.0, max(0.0, side)) for side in corners)) for corners in found)
        return [box for box in boxes if not box.is_empty]


@dataclass(frozen=True)
class Collection:
    """``photos`` are in the order of their classes, and then of their names."""

    name: str
    photos: Sequence[LabelledPhoto]
    how: str  # where the classes came from
    skipped: Skipped
    alternative: UnclearError | None = None  # a choice that was made, and could be made otherwise

    @property
    def splits(self) -> set[str | None]:
        """Those that its photos have."""
        return {photo.split for photo in self.photos}

    def only(self, splits: Among[str | None]) -> "Collection":
        """Return the photos of these splits. None stands for those that are in no split."""
        kept, skipped = [photo for photo in self.photos if photo.split in splits], Skipped()
        if not kept:
            has = listed(sorted(filter(None, self.splits))) or "none"
            raise FscilError(f"{self.name} has no {' or '.join(filter(None, splits))} split. It has: {has}.")
        skipped.reasons = {reason: [*names] for reason, names in self.skipped.reasons.items()}
        for file, split in dict.fromkeys((p.file, p.split) for p in self.photos if p.split not in splits):
            skipped.add(file.name, f"in the {split} split" if split else "in no split")
        return Collection(self.name, kept, self.how, skipped, self.alternative)

    def classes(self) -> dict[str, list[File]]:
        """Return each class's photos."""
        return {name: [photo.file for photo in photos] for name, photos in self._by_class.items()}

    def boxes(self, name: str) -> list[Box | None]:
        """Return for each of a class's photos its largest box, if it has one."""
        return [max(photo.boxes, key=lambda box: box.area, default=None) for photo in self._by_class[name]]

    @cached_property
    def _by_class(self) -> dict[str, list[LabelledPhoto]]:
        classes: dict[str, list[LabelledPhoto]] = {}
        for photo in self.photos:
            classes.setdefault(photo.label, []).append(photo)
        return classes

    def check_teachable(self) -> None:
        """Refuse more classes or photos than a workspace takes."""
        check_class_count(len(classes := self.classes()))
        for name, files in classes.items():
            check_photo_count(name, len(files))

    def summary(self, most: int | None = None) -> str:
        """Return the classes with their counts, or the first so many."""
        counts = [f"{name} ({len(files):,})" for name, files in self.classes().items()]
        return printable(f"Read {count(len(counts), 'class')} from {self.how}: {listed(counts, most or len(counts))}.")

    def notes(self) -> list[str]:
        """Return what was skipped and why, and which photos count twice."""
        shared = [file.name for file, classes in Counter(photo.file for photo in self.photos).items() if classes > 1]
        twice = [printable(f"Counted for each of their several classes: {listed(shared)}.")] * bool(shared)
        return self.skipped.lines() + twice


def _in_shares(mark: Mark, size: tuple[int, int], orientation: int) -> Sequence[float]:
    """Some tools show a photo as it is stored, not upright. The size that they note gives them away."""
    on_its_side = orientation > 4
    width, height = (mark.size if mark.size and min(mark.size) > 0 else None) or (size[::-1] if on_its_side else size)
    box = Box(*(side / whole for side, whole in zip(mark.corners, (width, height) * 2, strict=True)))
    as_stored = on_its_side and size[0] != size[1] and (width > height) == (size[0] > size[1])
    return mark.corners if mark.in_shares else turned(box, orientation) if as_stored else box
