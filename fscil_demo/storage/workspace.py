"""A recognizer whose every step is recorded in the history."""

import contextlib
import copy
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from fscil_demo.errors import FscilError, printable
from fscil_demo.inputs.boxes import WHOLE
from fscil_demo.inputs.names import clean_description, clean_name, name_key
from fscil_demo.inputs.photos import Photos, as_list
from fscil_demo.model.method import Method, Progress, ProgressReport, UnlearnableError, no_progress
from fscil_demo.recognition.prediction import Prediction
from fscil_demo.recognition.recognizer import Recognizer
from fscil_demo.recognition.shots import Enrollment, Shot
from fscil_demo.recognition.teaching import sighted
from fscil_demo.storage import erasure
from fscil_demo.storage.exports import Export
from fscil_demo.storage.records import Event, StoredClass
from fscil_demo.storage.relearn import made_findable, restore, save_learned
from fscil_demo.storage.state import ClassRef, State
from fscil_demo.storage.workspace_list import DEFAULT, WorkspaceList, workspace_name

_SAME_THING = 0.3  # of their union, for two boxes in one photo
_OVERTAKEN = "Something else has changed since."


class Workspace:
    """One person's classes. The history is the truth: other tabs and processes may change it at any time."""

    def __init__(self, method: Method, workspaces: WorkspaceList, name: str = DEFAULT) -> None:
        self.method, self.workspaces, self.history = method, workspaces, workspaces.history
        self.name, self.address = workspace_name(name), workspaces.address(name)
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

    def enroll(
        self, name: str, images: Photos = (), description: str | None = None, source: str = "", boxes: object = None
    ) -> Event:
        """Teach a class from files, whole or not at all."""
        name, description = clean_name(name), clean_description(description)
        return self.teach(
            [Enrollment(name, self.recognizer().shots_for(name, as_list(images), boxes), description, source)]
        )

    def teach(self, enrollments: Sequence[Enrollment], progress: Progress = no_progress) -> Event:
        """Teach some classes in one step."""

        def change(state: State) -> Event:
            state.teach(enrollments, progress)
            progress(ProgressReport("Checking the base classes"))
            name = state.find(enrollments[0].name).name if len(enrollments) == 1 else f"{len(enrollments):,} classes"
            return Event("enroll", name, sum(len(one.shots) for one in enrollments))

        return self._step(change)

    def correct(self, shot: Shot, right: ClassRef) -> Event:
        """Teach a photo to its right class, and take it out of any that had it. A class made by it alone goes too.

        If the shot has a box, other things that were taught from the same photo stay.
        """

        def change(state: State) -> Event:
            name = state.find(right).name if isinstance(right, int) else right
            places, copies = state.boxes(), self.history.copies(self.address, shot.jpeg)
            copies = {id_ for id_ in copies if not shot.box or shot.box.iou(places.get(id_, WHOLE)) > _SAME_THING}
            state.teach([Enrollment(name, sighted(self.method, [shot], state.recognizer.views_of(clean_name(name))))])
            for one in [one for one in state.classes.values() if copies.intersection(one.photos)]:
                if not copies.issuperset(one.photos) or one.description or self.history.began_as_words(one):
                    with contextlib.suppress(UnlearnableError):
                        self._drop(state, one, copies)
                        continue
                state.forget(one)
            return Event("enroll", state.find(name).name, 1)

        return self._step(change)

    def retire(self, which: ClassRef) -> Event:
        """Forget a class. Its photos stay in the history, so that this can be undone."""

        def change(state: State) -> Event:
            state.forget(gone := state.find(which))
            return Event("retire", gone.name)

        return self._step(change)

    def remove(self, which: ClassRef) -> Event:
        """Delete a class for good, be it in use or only in earlier steps. Of several with a name, the latest goes."""

        def change(state: State) -> Event:
            earlier = (one for one in self.history.retired(self.address) if _is(one, which))
            gone = state.get(which) or next(earlier, None) or state.find(which)
            if state.get(which):
                state.forget(gone)
            state.erased = [gone.lineage]
            return Event("remove", gone.name)

        return self._step(change)

    def remove_retired(self, step: int) -> Event:
        """Delete for good every class that is only in earlier steps, if ``step`` is still the last one."""

        def change(state: State) -> Event:
            if step != state.revision:
                raise FscilError(f"{_OVERTAKEN} Look at the list again.")
            state.erased = [one.lineage for one in self.history.retired(self.address)]
            return Event("remove", None, detail=str(len(state.erased)))

        return self._step(change)

    def rename(self, which: ClassRef, new_name: str) -> Event:
        """Give a class another name, and learn its words again."""

        def change(state: State) -> Event:
            old = state.find(which)
            return Event("rename", state.rename(old, new_name).name, detail=old.name)

        return self._step(change)

    def drop_photo(self, photo: str) -> Event:
        """Take the photo with this id out of its class."""

        def change(state: State) -> Event:
            old = next((one for one in state.classes.values() if photo in one.photos), None)
            if old is None:
                raise FscilError("That photo is no longer in any class.")
            if len(old.photos) == 1:
                raise FscilError(f'That is the only photo of "{old.name}". Add another first, or remove the class.')
            self._drop(state, old, [photo])
            return Event("drop", old.name)

        return self._step(change)

    def undo(self, step: int | None = None) -> Event:
        """Take back the last step, which must be ``step`` if that is given. Each further undo takes back one more."""

        def change(state: State) -> Event:
            if step not in (None, state.revision):
                raise FscilError(f"{_OVERTAKEN} Go back to the step that you want in the history.")
            last = self.history.event(self.address, state.revision)
            if last is None or last.undo_to is None:
                raise FscilError(
                    "There is nothing to undo." + " Deleted photos are gone." * bool(last and last.kind == "remove")
                )
            earlier = self.history.event(self.address, last.undo_to)
            return Event(
                "undo", None, detail=self._go_back(state, earlier), undo_to=earlier.undo_to if earlier else None
            )

        return self._step(change)

    def go_back(self, step: int) -> Event:
        """Bring back the classes as they were after an earlier step. This is a step too, so nothing is lost."""

        def change(state: State) -> Event:
            event = self.history.event(self.address, step)
            if event is None or not event.kept:
                raise FscilError("This workspace cannot go back to that step.")
            return Event("restore", None, detail=self._go_back(state, event))

        return self._step(change)

    def adopt(self, export: Export, choose: bool = False) -> Event:
        """Fill an empty workspace with an export's classes and, with ``choose``, make it the current one."""
        taught = export.taught_for(self.method)

        def change(state: State) -> Event:
            if state.classes:
                raise FscilError(f'The workspace "{self.name}" has classes already. Import into a new one.')
            for one in export.classes:
                photos = state.keep_photos([export.jpegs[photo] for photo in one.photos])
                state.classes[one.key] = replace(one, id=None, lineage=0, photos=photos)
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
            self.workspaces.touch(self.name)
            return self.history.record(self.address, events)

    def record_predictions(self, files: Sequence[str], predictions: Sequence[Prediction]) -> None:
        """Record each answer under its file's name, unless its class has gone since it was given."""
        with self.history.transaction():
            known = {None, *self.method.base.manifest.classes, *self.history.class_names(self.address)}
            pairs = [(file, p) for file, p in zip(files, predictions, strict=True) if p.label in known]
            self.record([Event("predict", p.label, file=printable(f), probability=p.confidence) for f, p in pairs])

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
                        self.workspaces.choose(self.name)
                self._state = done
                return replace(event, id=done.revision)

    def _write(self, event: Event, before: Sequence[StoredClass], state: State) -> State:
        step = self.record([replace(event, name=None) if state.erased else event])
        self.history.add_photos(self.address, state.new_photos)
        saved = self.history.change_classes(self.address, step, before, list(state.classes.values()))
        unsaved = {key for key, one in state.classes.items() if one.id is None}
        classes = dict(zip(state.classes, saved, strict=True))
        for taught in state.recognizer.taught:
            if name_key(taught.name) in unsaved:
                save_learned(self.method, self.history, classes[name_key(taught.name)], taught)
        if state.erased:
            erasure.erase(self.history, self.address, state.erased)
        return State(step, classes, state.recognizer)

    def _drop(self, state: State, old: StoredClass, photos: Collection[str]) -> None:
        """A large class has views of only a few photos. If the last of those goes, others take their place."""
        state.drop_photos(old, photos)
        taught = state.recognizer.find(old.name)
        if not taught.views and any(box != WHOLE for box in taught.boxes):
            left = state.classes[old.key]
            renewed = made_findable(self.method, taught, self.history.photos(left.photos), left.boxes)
            state.recognizer = Recognizer(self.method, [renewed if t is taught else t for t in state.recognizer.taught])

    def _go_back(self, state: State, step: Event | None) -> str | None:
        """Returns how many of that step's classes were deleted for good, if any."""
        earlier = self._load(step.id or 0 if step else 0)
        state.classes, state.recognizer = earlier.classes, earlier.recognizer
        lost = (step.classes or 0) - len(state.classes) if step else 0
        return str(lost) if lost > 0 else None

    def _load(self, step: int) -> State:
        classes, now = self.history.classes(self.address, step), self._state
        in_memory = {now.classes[name_key(one.name)].id: one for one in now.recognizer.taught}
        return State(step, {one.key: one for one in classes}, restore(self.method, self.history, classes, in_memory))


def _is(one: StoredClass, which: ClassRef) -> bool:
    return one.lineage == which if isinstance(which, int) else one.key == name_key(clean_name(which))
