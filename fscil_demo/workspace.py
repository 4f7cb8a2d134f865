"""A recognizer whose every step is recorded in the history."""

import copy
import secrets
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import safetensors.torch
import torch

from fscil_demo.errors import FscilError
from fscil_demo.exports import Export
from fscil_demo.model.base import pack
from fscil_demo.model.method import Method, Progress, Stage, Taught, no_progress
from fscil_demo.names import check_photo_count, clean_description, clean_name, name_key, printable
from fscil_demo.photos import Photos, as_list
from fscil_demo.recognizer import Lesson, Prediction, Recognizer
from fscil_demo.records import Event, StoredClass
from fscil_demo.relearn import relearn
from fscil_demo.shelf import DEFAULT, Shelf, workspace_name
from fscil_demo.shots import Camera, Teaching, features_of


@dataclass
class State:
    """A workspace after one step. Everyone gets a copy, and a step changes its copy."""

    revision: int
    classes: dict[str, StoredClass]  # by key; with any that this base model cannot learn
    recognizer: Recognizer
    new_photos: dict[str, bytes] = field(default_factory=dict)

    def find(self, name: str) -> StoredClass:
        """Return the class of this name, or say why there is none."""
        return self.classes.get(name_key(clean_name(name))) or self.classes[name_key(self.recognizer.find(name).name)]

    def keep_photos(self, jpegs: Sequence[bytes]) -> tuple[str, ...]:
        """Return ids for photos that the step will store."""
        new = {secrets.token_hex(10): jpeg for jpeg in jpegs}
        self.new_photos |= new
        return tuple(new)

    def forget(self, name: str) -> StoredClass:
        """Take a class out."""
        gone = self.classes.pop(self.find(name).key)
        self.recognizer = self.recognizer.without(gone.name)
        return gone


class Workspace:
    """One person's classes. The history is the truth: other tabs and processes may change it at any time."""

    def __init__(self, method: Method, shelf: Shelf, name: str = DEFAULT) -> None:
        self.method, self.shelf, self.history = method, shelf, shelf.history
        self.name, self.address = workspace_name(name), shelf.address(name)
        self._model = method.base.fingerprint
        self._lock = threading.RLock()
        self._state = State(0, {}, Recognizer(method))

    def state(self) -> State:
        """Return the workspace as it is now. Changing the result does not change the workspace."""
        with self._lock:
            if (revision := self.history.revision(self.address)) != self._state.revision:
                self._state = self._load(revision)
            return State(self._state.revision, dict(self._state.classes), copy.copy(self._state.recognizer))

    def recognizer(self) -> Recognizer:
        """Return a recognizer of the classes as they are now."""
        return self.state().recognizer

    def enroll(self, name: str, images: Photos = (), description: str | None = None, source: str = "") -> Event:
        """Teach a class from files, whole or not at all."""
        name, description, sources = clean_name(name), clean_description(description), as_list(images)
        check_photo_count(name, len(sources))
        return self.teach([Teaching(name, list(Camera(self.method.embed).shots(sources)), description, source)])

    def teach(self, teachings: Sequence[Teaching], progress: Progress = no_progress) -> Event:
        """Teach some classes in one step."""
        lessons = [Lesson(one.name, features_of(one.shots, self.method), one.description) for one in teachings]

        def change(state: State) -> Event:
            state.recognizer.learn(lessons, progress)
            for one in teachings:
                taught = state.recognizer.find(one.name)
                old = state.classes.get(name_key(taught.name), StoredClass(taught.name))
                described = bool(clean_description(one.description))
                state.classes[old.key] = replace(
                    old,
                    id=None,
                    description=taught.description or old.description,
                    source=one.source if described else old.source,
                    photos=old.photos + state.keep_photos([shot.jpeg for shot in one.shots]),
                    sessions=taught.sessions,
                )
            progress(Stage("Checking the base classes"))
            name = taught.name if len(teachings) == 1 else f"{len(teachings):,} classes"
            return Event("enroll", name, sum(len(one.shots) for one in teachings))

        return self._step(change)

    def remove(self, name: str) -> Event:
        """Forget a class. Its photos stay in the history, so that this can be undone."""
        return self._step(lambda state: Event("retire", state.forget(name).name))

    def erase(self, name: str) -> Event:
        """Forget a class, and delete its photos from every step."""

        def change(state: State) -> Event:
            key = name_key(clean_name(name))
            earlier = None if key in state.classes else self.history.removed_name(self.address, key)
            return Event("remove", earlier or state.forget(name).name)

        return self._step(change)

    def rename(self, name: str, new_name: str) -> Event:
        """Give a class another name, and learn its words again."""

        def change(state: State) -> Event:
            old, new = state.find(name), replace(state.find(name), id=None, name=clean_name(new_name))
            if new.key != old.key and new.key in state.classes:
                raise FscilError(f'"{new.name}" is already a class. Choose another name.')
            state.recognizer.rename(old.name, new.name)
            state.classes = {one.key: one for one in (new if each is old else each for each in state.classes.values())}
            return Event("rename", new.name, detail=old.name)

        return self._step(change)

    def drop_photo(self, photo: str) -> Event:
        """Take the photo with this id out of its class."""

        def change(state: State) -> Event:
            old = next((one for one in state.classes.values() if photo in one.photos), None)
            if old is None:
                raise FscilError("That photo is no longer in any class.")
            state.recognizer.drop_photo(old.name, old.photos.index(photo))
            photos, sessions = tuple(p for p in old.photos if p != photo), state.recognizer.find(old.name).sessions
            state.classes[old.key] = replace(old, id=None, photos=photos, sessions=sessions)
            return Event("drop", old.name)

        return self._step(change)

    def undo(self, step: int | None = None) -> Event:
        """Take back the last step, which must be ``step`` if that is given. Each further undo takes back one more."""

        def change(state: State) -> Event:
            if step not in (None, state.revision):
                raise FscilError("Something else has changed since. Go back to the step that you want in the history.")
            last = self.history.event(self.address, state.revision)
            if last is None or last.undo_to is None:
                raise FscilError(
                    "There is nothing to undo." + " Deleted photos are gone." * bool(last and last.kind == "remove")
                )
            self._go_back(state, last.undo_to)
            earlier = self.history.event(self.address, last.undo_to)
            return Event("undo", None, undo_to=earlier.undo_to if earlier else None)

        return self._step(change)

    def go_back(self, step: int) -> Event:
        """Bring back the classes as they were after an earlier step. This is a step too, so nothing is lost."""

        def change(state: State) -> Event:
            event = self.history.event(self.address, step)
            if event is None or not event.kept:
                raise FscilError("This workspace cannot go back to that step.")
            self._go_back(state, step)
            return Event("restore", None)

        return self._step(change)

    def adopt(self, export: Export, choose: bool = False) -> Event:
        """Fill an empty workspace with an export's classes and, with ``choose``, make it the current one."""
        taught = export.taught_for(self.method)

        def change(state: State) -> Event:
            if state.classes:
                raise FscilError(f'The workspace "{self.name}" has classes already. Import into a new one.')
            for one in export.classes:
                photos = state.keep_photos([export.jpegs[photo] for photo in one.photos])
                state.classes[one.key] = replace(one, id=None, lineage=None, photos=photos)
            state.recognizer = Recognizer(self.method, taught)
            return Event("import", export.name, len(export.jpegs))

        return self._step(change, choose)

    def export(self) -> Export:
        """Return all that another computer needs to answer as this workspace does."""
        while True:
            state = self.state()
            ids = [photo for one in state.classes.values() for photo in one.photos]
            if len(jpegs := self.history.photos(ids)) == len(ids):  # else a class was erased meanwhile
                classes, photos = list(state.classes.values()), dict(zip(ids, jpegs, strict=True))
                return Export(self.name, classes, photos, self._model, state.recognizer.taught, self.method.base)

    def record(self, events: Sequence[Event]) -> int:
        """Record events that change no class. Returns the last one's id."""
        with self.history.transaction():
            self.shelf.touch(self.name)
            return self.history.record(self.address, events)

    def record_predictions(self, files: Sequence[str], predictions: Sequence[Prediction]) -> None:
        """Record each answer under its file's name."""
        pairs = zip(files, predictions, strict=True)
        self.record([Event("predict", p.label, file=printable(file), probability=p.confidence) for file, p in pairs])

    def _step(self, change: Callable[[State], Event], choose: bool = False) -> Event:
        """Compute a change outside any transaction, and start again if someone else got in first."""
        while True:
            state = self.state()
            before = list(state.classes.values())
            event = change(state)
            undo_to = {"undo": event.undo_to, "remove": None}.get(event.kind, state.revision)
            accuracy = state.recognizer.base_accuracy()
            event = replace(event, base_accuracy=accuracy, classes=len(state.classes), undo_to=undo_to, kept=True)
            with self._lock:
                with self.history.transaction():
                    if self.history.revision(self.address) != state.revision:
                        continue
                    done = self._write(event, before, state)
                    if choose:
                        self.shelf.choose(self.name)
                self._state = done
                return replace(event, id=done.revision)

    def _write(self, event: Event, before: Sequence[StoredClass], state: State) -> State:
        step = self.record([event])
        self.history.add_photos(self.address, state.new_photos)
        saved = self.history.change_classes(self.address, step, before, list(state.classes.values()))
        unsaved = {key for key, one in state.classes.items() if one.id is None}
        classes = dict(zip(state.classes, saved, strict=True))
        for taught in state.recognizer.taught:
            if name_key(taught.name) in unsaved:
                self._save_learned(classes[name_key(taught.name)], taught)
        if event.kind == "remove":
            self.history.erase_class(self.address, name_key(event.name or ""))
        return State(step, classes, state.recognizer)

    def _go_back(self, state: State, step: int) -> None:
        earlier = self._load(step)
        state.classes, state.recognizer = earlier.classes, earlier.recognizer

    def _load(self, step: int) -> State:
        """Only versions that are not in memory are read, and only those new to this base model are learned."""
        classes, now = self.history.classes(self.address, step), self._state
        in_memory = {now.classes[name_key(one.name)].id: one for one in now.recognizer.taught}
        taught: list[Taught] = []
        for stored in classes:
            one = in_memory.get(stored.id) or self._read_learned(stored)
            if not one and (one := relearn(self.method, stored, self.history.photos(stored.photos), taught)):
                self._save_learned(stored, one)
            taught += [one] if one else []
        return State(step, {one.key: one for one in classes}, Recognizer(self.method, taught))

    def _read_learned(self, stored: StoredClass) -> Taught | None:
        if not (found := self.history.learned(stored, self._model)):
            return None
        vectors = torch.from_numpy(np.frombuffer(b"".join(found[0]), "<f4").copy())
        features = vectors.view(len(stored.photos), self.method.embed([]).shape[1])
        return Taught(stored.name, stored.description, features, stored.sessions, safetensors.torch.load(found[1]))

    def _save_learned(self, stored: StoredClass, taught: Taught) -> None:
        vectors = [row.tobytes() for row in taught.features.numpy().astype("<f4")]
        self.history.save_learned(stored, self._model, vectors, pack(taught.learned))
