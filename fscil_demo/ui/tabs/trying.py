"""The card that answers: for one photo and each thing in it, or for many photos."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import gradio as gr

from fscil_demo.errors import FscilError
from fscil_demo.inputs.boxes import clean_box
from fscil_demo.inputs.names import count
from fscil_demo.inputs.photos import load_scene
from fscil_demo.recognition.finding.cut_outs import picture_of
from fscil_demo.recognition.prediction import Prediction
from fscil_demo.recognition.shots import Shot, features_of
from fscil_demo.storage.state import ClassRef, State
from fscil_demo.ui import boxes, markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates
from fscil_demo.ui.tab_state import Tried
from fscil_demo.ui.tables import write_csv
from fscil_demo.ui.tabs.live import LiveWebcam
from fscil_demo.ui.tabs.see import SeeCard
from fscil_demo.ui.tabs.why import reasons

_HINT = markup.hint("Add a photo, and the answer appears here.")
_GONE = "The server no longer has this photo. Add it again."
_TABLE_ROWS = 50
_KEPT = 200  # so many tried photos stay whole, to be searched again; of the rest, only the features do
_AT_ONCE = 8  # more are searched again only on request, since each search takes a moment
_PREVIEW = 560


class TryCard:
    """The tried photos stay in the tab, and are asked about again whenever the classes change."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        widgets.heading("2 · Try")
        prompt = "Drop, paste or choose <b>another photo</b>, or many"
        self._drop = widgets.drop_zone("photo", prompt, screen.services.upload_limits)
        self._live = LiveWebcam(screen)
        self.answer = widgets.box_panel("answer", "pick", "correct", "choose", "why", "csv", "again", value=_HINT)
        self._more = widgets.panel("why", "undo")
        self.only_mine = gr.Checkbox(label="Answer only with my classes", container=False, elem_id="only-mine")
        self.outputs = [self.answer, self._more]

    def wire(self, see: SeeCard) -> None:
        """Connect the controls."""
        screen, mine, self._see = self._screen, [self.only_mine], see
        with_map, changed = [*self.outputs, *see.map_outputs], [*self.outputs, *see.outputs, *screen.header_outputs]
        self._live.wire(self.only_mine, *self.outputs)
        screen.on_files(self._drop, "upload", self._try, mine, with_map, self.answer)
        screen.on([self.only_mine.input], self._again, mine, with_map, self.answer)
        screen.on([widgets.action(self._more, "undo")], self._undo, mine, changed, self._more)
        for action, handler, outputs in (
            ("pick", self._pick, self.outputs),
            ("box", self._box, self.outputs),
            ("again", self._ask_all_again, self.outputs),
            ("why", self._why, []),
            ("csv", self._csv, [screen.download]),
            ("correct", self._correct_by_name, changed),
            ("choose", self._correct_to_taught, changed),
        ):
            screen.on_files(self.answer, f"do_{action}", handler, mine, outputs, self._more)

    def ask(self, call: Call, shot: Shot, only_mine: bool) -> Updates:
        """Make this the tried photo, and return its answer."""
        call.tab.tried = Tried([shot])
        return self.show(call, only_mine)

    def show(self, call: Call, only_mine: bool, search: bool = True) -> Updates:
        """Return the answers, and record any that are new. Without ``search``, one photo gets only its main answer."""
        state = call.workspace.state()
        if not call.workspace.history.are_stored(call.tab.tried.lineages):  # they show a class that was deleted
            call.tab.tried = Tried()
        if not (shots := (tried := call.tab.tried).shots):
            return {self.answer: _HINT, self._more: ""}
        recognizer, question = state.recognizer, _question(call, state, only_mine)
        if tried.question != question:
            if not recognizer.finder:
                answers = recognizer.predict_features(features_of(shots, recognizer.method), bool(only_mine))
                _answered(call, state, tried, question, answers)
            elif len(shots) <= _AT_ONCE:
                inquiries = [recognizer.inquiry(shot, bool(only_mine)) for shot in shots]
                _answered(call, state, tried, question, [inquiry.prediction for inquiry in inquiries])
                tried.inquiry = inquiries[0] if len(shots) == 1 else None
        if search and (inquiry := tried.inquiry):
            tried.places, tried.inquiry = inquiry.places, None
            tried.lineages |= {state.lineage_of(place.nearest) for place in tried.places} - {0}
        taught = {one.name: one.lineage for one in state.classes.values()}
        note = markup.hint("You have no classes yet, so the base classes answer.") if only_mine and not taught else ""
        shown = _table(tried, tried.question != question) if len(shots) > 1 else _one_photo(tried, taught)
        return {self.answer: shown, self._more: note}

    def _try(self, call: Call, only_mine: bool) -> Iterator[Updates]:
        call.tab.tried, state, answers = Tried(), call.workspace.state(), list[Prediction]()
        alone = isinstance(files := call.data.get("files"), list) and len(files) == 1

        def answered(place: int, shot: Shot) -> Shot:
            if state.recognizer.finder and not alone:
                answers.append(state.recognizer.inquiry(shot, bool(only_mine)).prediction)
            return shot if place < _KEPT else replace(shot, jpeg=b"", glimpse=None)

        shots, problems = yield from self._screen.read_photos(call, self.answer, each=answered)
        tried = call.tab.tried = Tried(shots)
        if len(answers) > 1:
            _answered(call, state, tried, _question(call, state, only_mine), answers)
        shown = self.show(call, only_mine, search=False)
        yield shown | {self.answer: problems + shown[self.answer]}
        yield self._see.show_map(call)
        if tried.inquiry and call.tab.tried is tried:
            searched = self.show(call, only_mine)[self.answer]
            if searched != shown[self.answer]:
                yield {self.answer: problems + searched}

    def _again(self, call: Call, only_mine: bool) -> Updates:
        return self.show(call, only_mine) | self._see.show_map(call)

    def _ask_all_again(self, call: Call, only_mine: bool) -> Iterator[Updates]:
        tried, state, answers = call.tab.tried, call.workspace.state(), []
        if not 0 < len(tried.shots) <= _KEPT:
            raise FscilError("The server no longer has these photos. Add them again.")
        call.visit.reading(len(tried.shots))
        for done, shot in enumerate(tried.shots):
            yield {self._more: markup.working(f"Photo {done + 1} of {len(tried.shots)}", done / len(tried.shots))}
            answers.append(state.recognizer.inquiry(shot, bool(only_mine)).prediction)
        _answered(call, state, tried, _question(call, state, only_mine), answers)
        yield self.show(call, only_mine)

    def _pick(self, call: Call, only_mine: bool) -> Updates:
        if call.number < len(call.tab.tried.places):
            call.tab.tried.chosen = call.number
        return self.show(call, only_mine)

    def _box(self, call: Call, only_mine: bool) -> Updates:
        """A box that the visitor drew takes the place of those that it covers."""
        (shot, _), box, tried = _the_place(call), clean_box(call.data.get("box")), call.tab.tried
        call.visit.reading(1)
        self.show(call, only_mine)
        state = call.workspace.state()
        (inquiry,) = state.recognizer.inquiries([picture_of(load_scene(shot.jpeg), box)], bool(only_mine))
        others = [place for place in tried.places if place.box and place.box.iou(box) < 0.5]
        tried.places, tried.chosen = [*others, inquiry.prediction.at(box)], len(others)
        tried.lineages |= {state.lineage_of(inquiry.prediction.nearest)} - {0}
        return self.show(call, only_mine)

    def _correct_by_name(self, call: Call, only_mine: bool) -> Iterator[Updates]:
        yield from self._correct(call, only_mine, call.argument or call.text)

    def _correct_to_taught(self, call: Call, only_mine: bool) -> Iterator[Updates]:
        yield from self._correct(call, only_mine, call.number)

    def _correct(self, call: Call, only_mine: bool, right: ClassRef) -> Iterator[Updates]:
        (shot, place), before = _the_place(call), call.workspace.state().classes
        call.visit.storing(1)
        yield {self._more: markup.hint("Learning from this photo…")}
        event, after = call.workspace.correct(replace(shot, box=place.box), right), call.workspace.state()
        call.tab.focus, news = after.lineage_of(event.name), event.summary() + "."
        for key, old in before.items():
            if key not in after.classes:
                news += f" {old.name} had only this photo, and is removed."
            elif len(after.classes[key].photos) < len(old.photos):
                news += f" It is no longer a photo of {old.name}."
        self.show(call, only_mine)
        call.tab.tried.choose_near(place.box)
        undo = markup.button("Undo", "undo", event.id, "small")
        yield self._changed(call, only_mine) | {self._more: markup.notice("success", news, undo)}

    def _undo(self, call: Call, only_mine: bool) -> Updates:
        event = call.workspace.undo(call.number)
        return self._changed(call, only_mine) | {self._more: markup.hint(event.summary() + ".")}

    def _changed(self, call: Call, only_mine: bool) -> Updates:
        return self.show(call, only_mine) | self._see.show(call) | self._screen.header(call.workspace)

    def _why(self, call: Call, only_mine: bool) -> Updates:
        self.show(call, only_mine)
        return {self._more: reasons(call, *_the_place(call), bool(only_mine))}

    def _csv(self, call: Call, only_mine: bool) -> Updates:
        pairs = zip(call.tab.tried.shots, call.tab.tried.answers, strict=True)
        if not (rows := [(shot.file, each.label or "", each.confidence, each.nearest) for shot, each in pairs]):
            raise FscilError("The server no longer has these answers. Add the photos again.")
        return self._screen.offer(
            call, "answers.csv", lambda path: write_csv(path, ("file", "label", "confidence", "nearest"), rows)
        )


def _question(call: Call, state: State, only_mine: bool) -> object:
    return call.workspace.name, state.revision, bool(only_mine)


def _answered(call: Call, state: State, tried: Tried, question: object, answers: Sequence[Prediction]) -> None:
    if [one.label for one in tried.answers] != [one.label for one in answers]:
        call.visit.record([shot.file for shot in tried.shots], answers)
    tried.question, tried.answers, tried.inquiry = question, [*answers], None
    tried.places, tried.chosen = [*answers[:1]], 0
    tried.lineages |= {*map(state.lineage_of, {one.nearest for one in answers})} - {0}


def _the_place(call: Call) -> tuple[Shot, Prediction]:
    if len((tried := call.tab.tried).shots) != 1 or not tried.places:
        raise FscilError(_GONE)
    return tried.shots[0], tried.places[tried.chosen]


def _one_photo(tried: Tried, taught: dict[str, int]) -> str:
    (shot,), several = tried.shots, len(tried.places) > 1
    marks = [
        boxes.named(place.box, markup.said(place), number, number == tried.chosen)
        for number, place in enumerate(tried.places)
        if place.box
    ]
    preview = boxes.photo(shot.jpeg, shot.file, _PREVIEW, marks, "large preview", edit="")
    names = (
        markup.button(place.label or "none of these", "pick", number, "small" + " strong" * (number == tried.chosen))
        for number, place in enumerate(tried.places)
    )
    things = markup.row([markup.hint("In this photo:"), *names], "things") if several else ""
    tools = markup.row([markup.button("Why?", "why"), markup.field("Its real name", "Correct it", "correct")])
    missed = markup.hint("Did it miss something? Drag a box around it, and give its name.") * bool(taught)
    return preview + things + markup.answer(tried.places[tried.chosen], taught, correctable=True) + tools + missed


def _table(tried: Tried, stale: bool) -> str:
    shots = tried.shots
    rows = (
        (
            boxes.photo(shot.jpeg, "", markup.THUMBNAIL, [boxes.plain(answer.box)], "small"),
            markup.name(shot.file),
            markup.name(markup.said(answer)),
        )
        for shot, answer in zip(shots[:_TABLE_ROWS], tried.answers, strict=False)
    )
    summary = count(len(shots), "photo") + (f"; the first {_TABLE_ROWS} are shown" if len(shots) > _TABLE_ROWS else "")
    again = markup.button("Ask again", "again", style="small") if len(shots) <= _KEPT else "Add the photos again."
    old = markup.notice("warning", "These answers are from before the last change.", again) if stale else ""
    top = markup.row([markup.hint(summary), markup.button("Download CSV", "csv")])
    return old + top + markup.table(("", "File", "Answer"), rows)
