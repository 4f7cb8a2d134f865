"""The photos in the teaching form, each with the box in which the thing was found."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

import gradio as gr

from fscil_demo.inputs.boxes import WHOLE, clean_box
from fscil_demo.inputs.names import count
from fscil_demo.recognition import advice
from fscil_demo.recognition.shots import Shot, taught_features
from fscil_demo.recognition.teaching import sighted
from fscil_demo.ui import boxes, markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates
from fscil_demo.ui.tab_state import Form

_FEW = 12  # up to so many photos, each new photo or box may change the boxes of the others
_SIDE = 240


class Tray:
    """What is shown here is what Teach will learn."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self.panel = widgets.box_panel("tray", "discard", "whole", "find", "bring_back")
        self.shown = gr.Number(0, visible=False)  # its photos, in case the server has lost them
        self.outputs = [self.panel, self.shown]

    def wire(self, name: gr.Textbox, errors: gr.HTML) -> None:
        """Connect its buttons and boxes."""
        handlers = {"discard": self._discard, "whole": self._whole, "find": self._find, "box": self._box}
        for action, handler in handlers.items():
            self._screen.on_files(self.panel, f"do_{action}", handler, [name], self.outputs, errors)

    def add(self, call: Call, name: str, shots: Sequence[Shot]) -> Updates:
        """Put more photos in."""
        call.tab.draft |= {secrets.token_hex(8): shot for shot in shots}
        return self.show(call, name, look_again=len(call.tab.draft) <= _FEW)

    def show(self, call: Call, name: str, look_again: bool = False) -> Updates:
        """Return the tray, having found the thing in each photo that has no box yet."""
        name, before, recognizer = name or "", dict(call.tab.draft), call.workspace.recognizer()
        seen = sighted(recognizer.method, [*before.values()], recognizer.views_of(name), look_again)
        for (key, old), new in zip(before.items(), seen, strict=True):
            if call.tab.draft.get(key) is old:  # or else it was changed meanwhile
                call.tab.draft[key] = new
        draft = dict(call.tab.draft)
        features = taught_features([*draft.values()], recognizer.method)
        odd = advice.odd_photos(recognizer, name, features)
        photos = (_photo(key, shot, row in odd) for row, (key, shot) in enumerate(draft.items()))
        notes = advice.warnings(recognizer, name, features, [shot.file for shot in draft.values()])
        how = markup.hint("It learns what is in the box. Drag the box or its corners to change it.")
        tray = markup.row(photos, "scroll") + how + markup.notices("warning", notes)
        return {self.panel: tray * bool(draft) + _offer_back(call.tab.put_aside), self.shown: len(draft)}

    def _discard(self, call: Call, name: str) -> Updates:
        call.tab.draft.pop(call.argument, None)
        return self.show(call, name)

    def _whole(self, call: Call, name: str) -> Updates:
        return self._set(call, name, WHOLE)

    def _find(self, call: Call, name: str) -> Updates:
        return self._set(call, name, None)

    def _box(self, call: Call, name: str) -> Updates:
        return self._set(call, name, call.data.get("box"))

    def _set(self, call: Call, name: str, box: object) -> Updates:
        if shot := call.tab.draft.get(call.argument):
            call.visit.reading(1)
            call.tab.draft[call.argument] = replace(shot, box=None if box is None else clean_box(box), sighting=None)
        return self.show(call, name, look_again=len(call.tab.draft) <= _FEW)


def _photo(key: str, shot: Shot, odd: bool) -> str:
    box = shot.sighting.box if shot.sighting else shot.box or WHOLE
    picture = boxes.photo(shot.jpeg, shot.file, _SIDE, [boxes.movable(box, shot.file)], "odd" * odd, edit=key)
    if box != WHOLE:
        choice = markup.button("Whole photo", "whole", key, "small")
    else:
        choice = markup.button("Find it", "find", key, "small") if shot.box else markup.hint("Whole photo")
    tools = markup.row([choice, markup.remover("discard", key, shot.file)], "apart")
    return f'<div class="shot">{picture}{tools}</div>'


def _offer_back(form: Form | None) -> str:
    if form is None:
        return ""
    what = count(len(form.photos), "photo") if form.photos else "words"
    return markup.row(
        [markup.hint(f"Your own {what}: put aside."), markup.button("Bring back", "bring_back", style="small")]
    )
