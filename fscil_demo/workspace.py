"""A recognizer whose every step is recorded in the history."""

import copy
import threading
from collections.abc import Callable, Sequence

import safetensors.torch
from torch import Tensor

from fscil_demo.history import Event, History, StoredClass
from fscil_demo.model.base import pack
from fscil_demo.model.method import Method, Progress, Stage, Taught, no_progress
from fscil_demo.photos import Photos, load_photos, to_jpeg
from fscil_demo.recognizer import Prediction, Recognizer


class Workspace:
    """One person's classes. The history is the truth: other tabs and processes may change it at any time."""

    def __init__(self, method: Method, history: History, name: str) -> None:
        self.history, self.name = history, name
        self._method = method
        self._model = method.base.fingerprint
        self._lock = threading.RLock()
        self._revision = 0
        self._recognizer = Recognizer(method)

    def recognizer(self) -> Recognizer:
        """Return a recognizer of the classes as they are now. Changing it does not change the workspace."""
        return self._current()[1]

    def enroll(
        self,
        name: str,
        images: Photos = (),
        description: str | None = None,
        source: str = "",
        progress: Progress = no_progress,
    ) -> Event:
        """Teach a class, whole or not at all.

        Args:
            source: the article that the description came from.
        """
        lesson, photos = self.recognizer().prepare(name, images, description, progress)
        jpegs = [to_jpeg(photo) for photo in photos]

        def change(recognizer: Recognizer) -> tuple[Event, Callable[[], None]]:
            recognizer.learn([lesson], progress)
            taught = recognizer.find(lesson.name)
            progress(Stage("Checking the base classes"))

            def write() -> None:
                credit = source if lesson.description else None
                class_id = self.history.save_class(self.name, taught.name, taught.description, credit)
                self.history.add_photos(class_id, taught.sessions[len(taught.sessions) - len(jpegs) :], jpegs)
                self.history.save_learned(class_id, self._model, _pack(taught))

            return Event("enroll", taught.name, len(photos), recognizer.base_accuracy()), write

        return self._step(change)

    def remove(self, name: str) -> Event:
        """Forget a taught class and delete its photos."""

        def change(recognizer: Recognizer) -> tuple[Event, Callable[[], None]]:
            gone = recognizer.find(name).name
            recognizer.remove(gone)
            return Event("remove", gone), lambda: self.history.delete_class(self.name, gone)

        return self._step(change)

    def predict(self, features: Tensor, files: Sequence[str]) -> list[Prediction]:
        """Answer for (photos, dim) features, and record each answer under its file's name."""
        predictions = self.recognizer().predict_features(features)
        events = [
            Event("predict", answer.label, file=_printable(file), probability=answer.confidence)
            for file, answer in zip(files, predictions, strict=True)
        ]
        self.history.record(self.name, events)
        return predictions

    def _step(self, change: Callable[[Recognizer], tuple[Event, Callable[[], None]]]) -> Event:
        """Compute a change outside any transaction, and start again if someone else got in first."""
        while True:
            revision, recognizer = self._current()
            event, write = change(recognizer)
            with self._lock:
                with self.history.transaction():
                    if self.history.revision(self.name) != revision:
                        continue
                    write()
                    self.history.record(self.name, [event])
                    revision = self.history.revision(self.name)
                self._revision, self._recognizer = revision, recognizer
                return event

    def _current(self) -> tuple[int, Recognizer]:
        with self._lock:
            if self.history.revision(self.name) != self._revision:
                self._reload()
            return self._revision, copy.copy(self._recognizer)

    def _reload(self) -> None:
        with self.history.transaction():
            revision = self.history.revision(self.name)
            classes = self.history.classes(self.name)
            packed = {stored.id: self.history.learned(stored.id, self._model) for stored in classes}
            # A class taught under another base model is learned again from its stored photos.
            stale = {stored.id: self.history.photos(stored.id) for stored in classes if packed[stored.id] is None}
        taught = {
            stored.id: _unpack(stored, content) if (content := packed[stored.id]) else self._relearn(stored, stale)
            for stored in classes
        }
        with self.history.transaction():
            if self.history.revision(self.name) == revision:
                for class_id in stale:
                    self.history.save_learned(class_id, self._model, _pack(taught[class_id]))
        self._revision, self._recognizer = revision, Recognizer(self._method, list(taught.values()))

    def _relearn(self, stored: StoredClass, jpegs: dict[int, list[bytes]]) -> Taught:
        features = self._method.embed(load_photos(jpegs[stored.id]))
        return self._method.learn([Taught(stored.name, stored.description, features, stored.sessions)])[0]


def _pack(taught: Taught) -> bytes:
    return pack({"features": taught.features, **taught.learned})


def _unpack(stored: StoredClass, content: bytes) -> Taught:
    tensors = safetensors.torch.load(content)
    return Taught(stored.name, stored.description, tensors.pop("features"), stored.sessions, tensors)


def _printable(file: str) -> str:
    """A file's name may hold bytes that are not text."""
    return "".join(character if character.isprintable() else "?" for character in file)
