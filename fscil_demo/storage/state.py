"""A workspace's classes after one step, and the changes that a step can make to them."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from fscil_demo.errors import FscilError
from fscil_demo.inputs.boxes import WHOLE, Box
from fscil_demo.inputs.names import clean_description, clean_name, name_key
from fscil_demo.model.method import Progress, no_progress
from fscil_demo.recognition.recognizer import Recognizer
from fscil_demo.recognition.shots import Enrollment
from fscil_demo.recognition.teaching import support_of
from fscil_demo.storage.records import StoredClass

# A class by its name, or by its lineage. Only the lineage stays the same class while others rename things.
ClassRef = str | int


@dataclass
class State:
    """Everyone gets a copy, and a step changes its copy."""

    revision: int
    classes: dict[str, StoredClass]  # by key; with any that this base model cannot learn
    recognizer: Recognizer
    new_photos: dict[str, bytes] = field(default_factory=dict)
    erased: list[int] = field(default_factory=list)  # the lineages that the step deletes for good

    def get(self, which: ClassRef) -> StoredClass | None:
        """Return a taught class, if it is there."""
        if isinstance(which, int):
            return next((one for one in self.classes.values() if one.lineage == which), None)
        return self.classes.get(name_key(clean_name(which)))

    def find(self, which: ClassRef) -> StoredClass:
        """Return a taught class, or say why there is none."""
        if found := self.get(which):
            return found
        if isinstance(which, int):
            raise FscilError("That class was removed meanwhile, perhaps in another tab.")
        return self.classes[name_key(self.recognizer.find(which).name)]

    def boxes(self) -> dict[str, Box]:
        """Return where the thing is in each photo, by its id, whether that was given or found."""
        found = {name_key(one.name): one.boxes for one in self.recognizer.taught}
        pairs = (zip(one.photos, found.get(key) or one.boxes, strict=False) for key, one in self.classes.items())
        return {photo: box or WHOLE for each in pairs for photo, box in each}

    def lineage_of(self, name: str | None) -> int:
        """Return the identity of the taught class with this name, or 0 if there is none."""
        found = self.classes.get(name_key(clean_name(name))) if name else None
        return found.lineage if found else 0

    def keep_photos(self, jpegs: Sequence[bytes]) -> tuple[str, ...]:
        """Return ids for photos that the step will store."""
        new = {secrets.token_hex(10): jpeg for jpeg in jpegs}
        self.new_photos |= new
        return tuple(new)

    def teach(self, enrollments: Sequence[Enrollment], progress: Progress = no_progress) -> None:
        """Add classes, or add to them."""
        method = self.recognizer.method
        self.recognizer.learn(
            [support_of(method, one.name, one.shots, one.description) for one in enrollments], progress
        )
        added: dict[str, list[Enrollment]] = {}
        for one in enrollments:
            added.setdefault(name_key(clean_name(one.name)), []).append(one)
        for taught in self.recognizer.taught:
            if parts := added.get(key := name_key(taught.name)):
                old = self.classes.get(key, StoredClass(taught.name))
                shots = [shot for one in parts for shot in one.shots]
                photos = old.photos + self.keep_photos([shot.jpeg for shot in shots])
                if len(photos) != len(taught.sessions):
                    raise FscilError(f'The stored photos of "{old.name}" are damaged. Delete it, and teach it again.')
                self.classes[key] = replace(
                    old,
                    id=None,
                    description=taught.description or old.description,
                    source=[old.source, *(one.source for one in parts if clean_description(one.description))][-1],
                    photos=photos,
                    sessions=taught.sessions,
                    boxes=(*old.boxes, *(shot.box for shot in shots)),
                )

    def rename(self, old: StoredClass, new_name: str) -> StoredClass:
        """Give a class another name, and keep its place."""
        new = replace(old, id=None, name=clean_name(new_name))
        if new.key != old.key and new.key in self.classes:
            raise FscilError(f'"{new.name}" is already a class. Choose another name.')
        self.recognizer.rename(old.name, new.name)
        self.classes = {one.key: one for one in (new if each is old else each for each in self.classes.values())}
        return new

    def drop_photos(self, old: StoredClass, unwanted: Collection[str]) -> None:
        """Learn a class again without the photos of these ids."""
        kept = [place for place, photo in enumerate(old.photos) if photo not in unwanted]
        self.recognizer.keep_photos(old.name, kept)
        photos, sessions = tuple(old.photos[p] for p in kept), tuple(old.sessions[p] for p in kept)
        boxes = tuple(old.boxes[place] for place in kept)
        self.classes[old.key] = replace(old, id=None, photos=photos, sessions=sessions, boxes=boxes)

    def forget(self, gone: StoredClass) -> None:
        """Take a class out."""
        del self.classes[gone.key]
        self.recognizer = self.recognizer.without(gone.name)
