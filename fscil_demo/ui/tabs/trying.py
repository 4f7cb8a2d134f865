"""The card that answers: for one photo, for many, or for the live webcam."""

import base64
import binascii
from collections.abc import Iterator, Sequence
from dataclasses import replace

import gradio as gr

from fscil_demo.errors import FscilError
from fscil_demo.inputs.files import File
from fscil_demo.inputs.names import count
from fscil_demo.recognition import explain
from fscil_demo.recognition.prediction import Prediction
from fscil_demo.recognition.shots import Shot, features_of
from fscil_demo.storage.state import ClassRef
from fscil_demo.ui import markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates
from fscil_demo.ui.tables import write_csv
from fscil_demo.ui.tabs.see import SeeCard

_HINT = markup.hint("Add a photo, and the answer appears here.")
_TABLE_ROWS = 50
_PREVIEW = 256


def webcam_frames(call: Call) -> list[File]:
    """Return the frames that came with a webcam's event."""
    try:
        frames = [base64.b64decode(frame) for frame in call.data["frames"]]
    except (LookupError, TypeError, binascii.Error):
        raise FscilError("The webcam sent no picture. Turn it off and on again.") from None
    return [File.in_memory(frame, f"webcam shot {number}") for number, frame in enumerate(frames, 1)]


class TryCard:
    """The tried photos stay in the tab, and are asked about again whenever the classes change."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        widgets.heading("2 · Try")
        prompt = "Drop, paste or choose <b>another photo</b>, or many"
        self._drop = widgets.drop_zone("photo", prompt, screen.services.upload_limits)
        self._webcam = widgets.webcam("live", live=True)
        self.answer = widgets.panel("answer", "correct", "choose", "why", "csv", value=_HINT)
        self._more = widgets.panel("why", "undo")
        self.only_mine = gr.Checkbox(label="Answer only with my classes", container=False, elem_id="only-mine")
        self.outputs = [self.answer, self._more]

    def wire(self, see: SeeCard) -> None:
        """Connect the controls."""
        screen, mine, self._see = self._screen, [self.only_mine], see
        screen.on_files(self._drop, "upload", self._try, mine, [*self.outputs, *see.map_outputs], self.answer)
        screen.on_files(self._webcam, "input", self._frame, mine, self.outputs, self.answer)
        screen.on([self.only_mine.input], self._again, mine, [*self.outputs, *see.map_outputs], self.answer)
        screen.on([widgets.action(self.answer, "why")], self._why, mine, [], self._more)
        screen.on([widgets.action(self.answer, "csv")], self._csv, mine, [screen.download], self._more)
        changed = [*self.outputs, *see.outputs, *screen.header_outputs]
        screen.on([widgets.action(self.answer, "correct")], self._correct_by_name, mine, changed, self._more)
        screen.on([widgets.action(self.answer, "choose")], self._correct_to_taught, mine, changed, self._more)
        screen.on([widgets.action(self._more, "undo")], self._undo, mine, changed, self._more)

    def ask(self, call: Call, shots: Sequence[Shot], only_mine: bool) -> Updates:
        """Make these the tried photos, and return their answers."""
        call.tab.tried, call.tab.answers, call.tab.live = list(shots), None, False
        call.tab.answered_with = set()
        return self.show(call, only_mine)

    def show(self, call: Call, only_mine: bool) -> Updates:
        """Return the answers, and record any that are new."""
        tab, state = call.tab, call.workspace.state()
        if not call.workspace.history.are_stored(tab.answered_with):  # they show a class that was deleted for good
            tab.tried, tab.answered_with = [], set()
        if not (shots := tab.tried):
            return {self.answer: _HINT, self._more: ""}
        answers, taught = self._predict(call, only_mine), {one.name: one.lineage for one in state.classes.values()}
        if tab.answers != (labels := [answer.label for answer in answers]) and not tab.live:
            call.visit.record(shots, answers)
        tab.answers = labels
        tab.answered_with |= {taught[label] for label in labels if label in taught}
        note = markup.hint("You have no classes yet, so the base classes answer.") if only_mine and not taught else ""
        if len(shots) > 1:
            return {self.answer: _table(shots, answers), self._more: note}
        if tab.live:  # buttons would be redrawn under the pointer
            return {self.answer: markup.answer(answers[0], taught), self._more: note}
        preview = markup.photo(shots[0].jpeg, shots[0].file, _PREVIEW, style="preview")
        tools = markup.row([markup.button("Why?", "why"), markup.field("Its real name", "Correct it", "correct")])
        return {self.answer: preview + markup.answer(answers[0], taught, correctable=True) + tools, self._more: note}

    def _try(self, call: Call, only_mine: bool) -> Iterator[Updates]:
        call.tab.tried = []
        shots, problems = yield from self._screen.read_photos(call, self.answer)
        shots[_TABLE_ROWS:] = [replace(shot, jpeg=b"") for shot in shots[_TABLE_ROWS:]]  # never shown
        shown = self.ask(call, shots, only_mine)
        yield shown | {self.answer: problems + shown[self.answer]}
        yield self._see.show_map(call)

    def _frame(self, call: Call, only_mine: bool) -> Updates:
        call.visit.reading(1)
        call.tab.tried, call.tab.live = list(self._screen.services.embedder.shots(webcam_frames(call)[-1:])), True
        return self.show(call, only_mine)

    def _again(self, call: Call, only_mine: bool) -> Updates:
        return self.show(call, only_mine) | self._see.show_map(call)

    def _correct_by_name(self, call: Call, only_mine: bool) -> Iterator[Updates]:
        yield from self._correct(call, only_mine, call.argument or call.text)

    def _correct_to_taught(self, call: Call, only_mine: bool) -> Iterator[Updates]:
        yield from self._correct(call, only_mine, call.number)

    def _correct(self, call: Call, only_mine: bool, right: ClassRef) -> Iterator[Updates]:
        shot, before = _the_photo(call), call.workspace.state().classes
        call.visit.storing(1)
        yield {self._more: markup.hint("Learning from this photo…")}
        event, after = call.workspace.correct(shot, right), call.workspace.state()
        call.tab.focus, news = after.lineage_of(event.name), event.summary() + "."
        for key, old in before.items():
            if key not in after.classes:
                news += f" {old.name} had only this photo, and is removed."
            elif len(after.classes[key].photos) < len(old.photos):
                news += f" It is no longer a photo of {old.name}."
        undo = markup.button("Undo", "undo", event.id, "small")
        yield self._changed(call, only_mine) | {self._more: markup.notice("success", news, undo)}

    def _undo(self, call: Call, only_mine: bool) -> Updates:
        event = call.workspace.undo(call.number)
        return self._changed(call, only_mine) | {self._more: markup.hint(event.summary() + ".")}

    def _changed(self, call: Call, only_mine: bool) -> Updates:
        return self.show(call, only_mine) | self._see.show(call) | self._screen.header(call.workspace)

    def _why(self, call: Call, only_mine: bool) -> Updates:
        state = call.workspace.state()
        why = explain.explain(state.recognizer, _the_photo(call).feature, bool(only_mine))
        top, parts = why.answer.nearest, []
        if why.answer.label is None:
            parts.append(markup.hint(f"The nearest class is {top}, but the photo is too far from it."))
        if why.text_share is not None:
            shares = (("its pictures", 1 - why.text_share), ("its words", why.text_share))
            bars = "".join(
                f"<li><span>{what}</span>{markup.bar(share)}<b>{share:.0%}</b></li>" for what, share in shares
            )
            parts.append(f'<h4>What speaks for {markup.name(top)}</h4><ul class="scores shares taught">{bars}</ul>')
        if why.nearest:
            jpegs = call.workspace.history.photos([state.find(name).photos[place] for name, place, _ in why.nearest])
            captions = (
                f"<small>{markup.name(name)}<br>likeness {likeness:.2f}</small>" for name, _, likeness in why.nearest
            )
            photos = (
                f"<span>{markup.photo(jpeg)}{caption}</span>" for jpeg, caption in zip(jpegs, captions, strict=False)
            )
            parts.append("<h4>The nearest photos that you taught</h4>" + markup.row(photos, "captioned"))
        if why.before:
            change = f"Before {top} was taught: {markup.said(why.before)}. Now: {markup.said(why.answer)}."
            parts.append(f"<p>{markup.text(change)}</p>")
        return {self._more: "".join(parts) or markup.hint("This method's score has no parts to show.")}

    def _csv(self, call: Call, only_mine: bool) -> Updates:
        pairs = zip(call.tab.tried, self._predict(call, only_mine), strict=True)
        rows = [(shot.file, each.label or "", each.confidence, each.nearest) for shot, each in pairs]
        return self._screen.offer(
            call, "answers.csv", lambda path: write_csv(path, ("file", "label", "confidence", "nearest"), rows)
        )

    def _predict(self, call: Call, only_mine: bool) -> list[Prediction]:
        features = features_of(call.tab.tried, self._screen.services.method)
        return call.workspace.recognizer().predict_features(features, bool(only_mine))


def _the_photo(call: Call) -> Shot:
    if len(call.tab.tried) != 1:
        raise FscilError("The server no longer has this photo. Add it again.")
    return call.tab.tried[0]


def _table(shots: Sequence[Shot], answers: Sequence[Prediction]) -> str:
    rows = (
        (markup.photo(shot.jpeg, style="small"), markup.name(shot.file), markup.name(markup.said(answer)))
        for shot, answer in zip(shots[:_TABLE_ROWS], answers, strict=False)
    )
    summary = count(len(shots), "photo") + (f"; the first {_TABLE_ROWS} are shown" if len(shots) > _TABLE_ROWS else "")
    return markup.row([markup.hint(summary), markup.button("Download CSV", "csv")]) + markup.table(
        ("", "File", "Answer"), rows
    )
