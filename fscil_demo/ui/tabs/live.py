"""The webcam that answers frame by frame. No frame is kept or recorded."""

import base64
import binascii

import gradio as gr

from fscil_demo.errors import FscilError
from fscil_demo.inputs.files import File
from fscil_demo.inputs.photos import load_scene
from fscil_demo.recognition.live import LiveView
from fscil_demo.ui import boxes, markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates
from fscil_demo.ui.tab_state import Tried


def webcam_frames(call: Call) -> list[File]:
    """Return the frames that came with a webcam's event: one or more."""
    try:
        frames = [base64.b64decode(frame) for frame in call.data["frames"]]
    except (LookupError, TypeError, binascii.Error):
        frames = []
    if not frames:
        raise FscilError("The webcam sent no picture. Turn it off and on again.")
    return [File.in_memory(frame, f"webcam shot {number}") for number, frame in enumerate(frames, 1)]


class LiveWebcam:
    """Its boxes are drawn on the video, and its answer goes where a photo's would."""

    def __init__(self, screen: Screen) -> None:
        self._screen, self._webcam, self._boxes = screen, widgets.webcam("live", live=True), widgets.live_boxes()

    def wire(self, only_mine: gr.Checkbox, answer: gr.HTML, more: gr.HTML) -> None:
        """Connect it."""
        self._answer, self._more = answer, more
        self._screen.on_files(self._webcam, "input", self._frame, [only_mine], [answer, more, self._boxes], answer)

    def _frame(self, call: Call, only_mine: bool) -> Updates:
        call.visit.reading(1)
        tab, state = call.tab, call.workspace.state()
        tab.tried, tab.live = Tried(), LiveView() if call.data.get("first") else tab.live
        now = tab.live.next(state.recognizer, load_scene(webcam_frames(call)[-1]), bool(only_mine))
        answer = markup.answer(now.prediction, {one.name: one.lineage for one in state.classes.values()})
        return {self._answer: answer, self._more: "", self._boxes: boxes.live(now.detections)}
