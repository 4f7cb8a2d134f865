"""The card that teaches: one class from a form, or many from a collection."""

from collections.abc import Callable, Generator, Iterator, Sequence

import gradio as gr

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.inputs.bursts import differing
from fscil_demo.inputs.examples import Example
from fscil_demo.inputs.names import check_photo_count, clean_name
from fscil_demo.recognition import advice
from fscil_demo.recognition.shots import Enrollment, Shot
from fscil_demo.recognition.teaching import settled
from fscil_demo.ui import markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates, reported
from fscil_demo.ui.tab_state import Form
from fscil_demo.ui.tabs.collection_input import CollectionInput
from fscil_demo.ui.tabs.describe import Describe
from fscil_demo.ui.tabs.live import webcam_frames
from fscil_demo.ui.tabs.tray import Tray
from fscil_demo.ui.tabs.trying import TryCard

_LOST = "The server has restarted and no longer has these photos. Add them again."
_BURST_SHOTS = 6
_AFTER_UPLOADS = "async (...inputs) => { await fscil.idle('photos', 'burst', 'tray'); return inputs; }"


class TeachCard:
    """Photos are embedded as they are added, so pressing Teach has only the learning left to do."""

    def __init__(self, screen: Screen) -> None:
        self._screen, upload_limits = screen, screen.services.upload_limits
        widgets.heading("1 · Teach")
        self._drop = widgets.drop_zone(
            "photos", "Drop, paste or choose <b>a few photos</b> of one thing", upload_limits
        )
        self._webcam = widgets.webcam("burst", live=False)
        self._tray = Tray(screen)
        self.name = gr.Textbox(label="Name", placeholder="my mug", max_length=limits.NAME_CHARACTERS, max_lines=1)
        self._describe = Describe(screen, self.name)
        self._teach = gr.Button("Teach", variant="primary", elem_id="teach")
        self.progress = widgets.panel("progress", "undo")
        with gr.Accordion("Teach many classes at once", open=False):
            self._many = CollectionInput(screen, "many", _settled)
        self.typed = [self.name, *self._describe.inputs[:2]]
        self.outputs = [*self._tray.outputs, self.name, *self._describe.outputs, self.progress]

    def wire(self, trying: TryCard, refresh: Callable[[Call, bool], Updates], refreshed: Sequence[object]) -> None:
        """Connect the controls. ``refresh`` redraws the ``refreshed`` widgets of the other cards."""
        screen, self._trying, self._refresh = self._screen, trying, refresh
        tray, mine, every = self._tray.outputs, trying.only_mine, [*self.outputs, *refreshed]
        screen.on_files(self._drop, "upload", self._add_files, [self.name], tray, self.progress)
        screen.on_files(self._webcam, "input", self._add_frames, [self.name], tray, self.progress)
        self._tray.wire(self.name, self.progress)
        screen.on_files(self._tray.panel, "do_bring_back", self._bring_back, [], self.outputs, self.progress)
        form = [mine, self._tray.shown, self.name, *self._describe.inputs]
        learning = {"concurrency_id": "learning", "concurrency_limit": 4}
        screen.on(
            [self._teach.click, self.name.submit],
            self._teach_form,
            form,
            every,
            self.progress,
            js=_AFTER_UPLOADS,
            **learning,
        )
        self._many.wire(self._teach_many, [mine], every, self.progress)
        screen.on([widgets.action(self.progress, "undo")], self._undo, [mine], refreshed, self.progress)

    def cleared(self, call: Call) -> Updates:
        """Return the empty form."""
        call.tab.draft = {}
        return self._tray.show(call, "") | self._describe.cleared(call.tab) | {self.name: "", self.progress: ""}

    def fill(self, call: Call, example: Example, only_mine: bool, name: str, description: str, title: str) -> Updates:
        """Fill the form with an example, and try its last photo. What the visitor had there is put aside."""
        tab = call.tab
        call.visit.reading(len(example.demonstration))
        *shots, query = self._screen.services.embedder.shots(example.demonstration)
        name, old = "" if name == tab.example.name else name, tab.put_aside or Form()
        if _own_photos(call) or name or description or title:
            words = name or old.name, description or old.description, title or old.title, tab.article or old.article
            tab.put_aside = Form(old.photos | _own_photos(call), *words)
        tab.draft = {}
        form = {self.name: example.name, self.progress: markup.hint("Now press Teach.")}
        filled = self._tray.add(call, example.name, shots) | self._describe.cleared(tab) | form
        tab.example = Form(dict(tab.draft), example.name)
        return filled | self._trying.ask(call, query, only_mine)

    def _bring_back(self, call: Call) -> Updates:
        form, call.tab.put_aside = call.tab.put_aside, None
        if form is None:
            raise FscilError(_LOST)
        call.tab.draft = form.photos | _own_photos(call)
        words = self._describe.restored(call.tab, form) | {self.name: form.name, self.progress: ""}
        return self._tray.show(call, form.name) | words

    def _add_files(self, call: Call, name: str) -> Iterator[Updates]:
        """A bad file is named and left out. Nothing is taught yet, so the good ones can stay."""
        room = limits.PHOTOS_PER_CLASS - len(call.tab.draft)
        shots, problems = yield from self._screen.read_photos(call, self.progress, room)
        yield self._tray.add(call, name, shots) | {self.progress: problems}

    def _add_frames(self, call: Call, name: str) -> Iterator[Updates]:
        frames = webcam_frames(call)
        call.visit.reading(len(frames))
        kept = [frames[place] for place in differing(frames, _BURST_SHOTS)]
        check_photo_count(name or "The class", len(call.tab.draft) + len(kept))
        yield {self.progress: markup.hint("Looking for the thing…")}
        shots = yield from self._screen.read(call, kept, self.progress)
        news = markup.hint(f"Kept the {len(kept)} shots that differ most.")
        if len(kept) == 1:
            news = markup.notice("warning", "Nothing moved, so one shot was kept. Take more, and turn the thing.")
        yield self._tray.add(call, name, shots) | {self.progress: news}

    def _teach_form(self, call: Call, only_mine: bool, shown: int, name: str, *described: str) -> Iterator[Updates]:
        draft = dict(call.tab.draft)
        if shown and not draft:
            yield self._tray.show(call, "")
            raise FscilError(_LOST)
        name = clean_name(name or "")
        enrollment = Enrollment(name, [*draft.values()], *call.tab.description_and_source(*described))
        done = yield from self._learn(call, [enrollment], only_mine)
        added_meanwhile = {key: shot for key, shot in call.tab.draft.items() if key not in draft}
        cleared, call.tab.draft = self.cleared(call), added_meanwhile
        yield cleared | self._tray.show(call, "") | done

    def _teach_many(
        self, call: Call, classes: dict[str, list[Shot]], report: str, only_mine: bool
    ) -> Iterator[Updates]:
        done = yield from self._learn(call, [Enrollment(name, shots) for name, shots in classes.items()], only_mine)
        yield done | {self.progress: done[self.progress] + report}

    def _learn(
        self, call: Call, enrollments: Sequence[Enrollment], only_mine: bool
    ) -> Generator[Updates, None, Updates]:
        call.visit.storing(sum(len(one.shots) for one in enrollments))
        notes = advice.enrollment_warnings(call.workspace.recognizer(), enrollments)
        event, reports = yield from reported(
            lambda progress: call.workspace.teach(enrollments, progress), self.progress
        )
        call.tab.focus = call.workspace.state().lineage_of(enrollments[-1].name)
        report = markup.notice("success", event.summary() + ".", markup.button("Undo", "undo", event.id, "small"))
        report += markup.notices("warning", notes) + markup.stages(reports, running=False)
        return self._refresh(call, only_mine) | {self.progress: report}

    def _undo(self, call: Call, only_mine: bool) -> Updates:
        event = call.workspace.undo(call.number)
        return self._refresh(call, only_mine) | {self.progress: markup.hint(event.summary() + ".")}


def _own_photos(call: Call) -> dict[str, Shot]:
    return {key: shot for key, shot in call.tab.draft.items() if key not in call.tab.example.photos}


def _settled(call: Call, name: str, shots: list[Shot]) -> list[Shot]:
    recognizer = call.workspace.recognizer()
    return settled(recognizer.method, shots, recognizer.views_of(name))
