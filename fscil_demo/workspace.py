"""A recognizer whose every step is recorded in the history."""

import copy
import logging
import threading
from collections.abc import Callable, Sequence

import safetensors.torch

from fscil_demo.history import Event, History, StoredClass
from fscil_demo.model.base import pack
from fscil_demo.model.method import Method, Progress, Stage, Taught, UnlearnableError, no_progress
from fscil_demo.names import clean_name, name_key
from fscil_demo.photos import Photos, load_photos, to_jpeg
from fscil_demo.recognizer import Prediction, Recognizer

log = logging.getLogger(__name__)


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
            stored = {name_key(one.name): one.name for one in self.history.classes(self.name)}
            gone = stored.get(name_key(clean_name(name)), "")
            # A class that this base model had to leave out is only in the history.
            if not gone or name_key(gone) in {name_key(one.name) for one in recognizer.taught}:
                gone = recognizer.find(name).name
                recognizer.remove(gone)
            return Event("remove", gone), lambda: self.history.delete_class(self.name, gone)

        return self._step(change)

    def record_predictions(self, files: Sequence[str], predictions: Sequence[Prediction]) -> None:
        """Record each answer under its file's name."""
        events = [
            Event("predict", answer.label, file=_printable(file), probability=answer.confidence)
            for file, answer in zip(files, predictions, strict=True)
        ]
        self.history.record(self.name, events)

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
        with self.history.transaction(write=False):
            revision = self.history.revision(self.name)
            classes = self.history.classes(self.name)
            packed = {stored.id: self.history.learned(stored.id, self._model) for stored in classes}
        taught = [
            _unpack(stored, content) if (content := packed[stored.id]) else self._relearn(stored, revision)
            for stored in classes
        ]
        self._revision, self._recognizer = revision, Recognizer(self._method, [one for one in taught if one])

    def _relearn(self, stored: StoredClass, revision: int) -> Taught | None:
        """Learn from its stored photos a class that was taught under another base model."""
        features = self._method.embed(load_photos(self.history.photos(stored.id)[: len(stored.sessions)]))
        if len(features) != len(stored.sessions):  # removed meanwhile, so the next call reloads
            return None
        try:
            (taught,) = self._method.learn([Taught(stored.name, stored.description, features, stored.sessions)])
        except UnlearnableError as error:
            log.warning("Left out under this base model: %s", error)
            return None
        with self.history.transaction():
            if self.history.revision(self.name) == revision:
                self.history.save_learned(stored.id, self._model, _pack(taught))
        return taught


def _pack(taught: Taught) -> bytes:
    return pack({"features": taught.features, **taught.learned})


def _unpack(stored: StoredClass, content: bytes) -> Taught:
    tensors = safetensors.torch.load(content)
    return Taught(stored.name, stored.description, tensors.pop("features"), stored.sessions, tensors)


def _printable(file: str) -> str:
    """A file's name may hold bytes that are not text."""
    return "".join(character if character.isprintable() else "?" for character in file)
