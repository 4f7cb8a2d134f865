"""Answers for one webcam frame after another."""

from collections import deque
from dataclasses import dataclass

from PIL import Image

from fscil_demo.recognition.answers import detection_of, prediction_of, settles
from fscil_demo.recognition.finding.tracking import Tracker
from fscil_demo.recognition.prediction import Detection, Prediction
from fscil_demo.recognition.recognizer import Recognizer

_WHOLE_EVERY = 3  # frames, while there is a search to run as well
_TO_CHANGE = 2  # times in a row that the whole frame must get another name


@dataclass(frozen=True)
class LiveAnswer:
    """What a frame shows."""

    prediction: Prediction
    detections: list[Detection]


class LiveView:
    """One webcam's memory, which keeps boxes and names steady."""

    def __init__(self) -> None:
        self._taught: object = None
        self._tracker: Tracker | None = None
        self._recent: deque[Prediction] = deque(maxlen=_TO_CHANGE)
        self._whole: Prediction | None = None
        self._age = 0

    def next(self, recognizer: Recognizer, frame: Image.Image, only_taught: bool = False) -> LiveAnswer:
        """Answer for the next frame."""
        finder = recognizer.finder
        if self._taught != (taught := (recognizer.taught, only_taught)):
            self._taught, self._tracker, self._whole = taught, Tracker(finder) if finder else None, None
        finds = self._tracker.follow(frame) if self._tracker else []
        boxes = [*map(detection_of, finds)]
        if finder and settles(finder, finds, len(recognizer.taught)):
            self._whole = None
            return LiveAnswer(prediction_of(finds[0], recognizer.classes), boxes)
        self._age += 1
        if (
            self._whole is None
            or not finder
            or self._age >= _WHOLE_EVERY
            or self._recent[-1].label != self._whole.label
        ):
            inquiry = next(recognizer.inquiries([frame], only_taught))
            self._recent.append(answer := inquiry.given(finds).prediction)
            if self._whole is None or answer.label == self._whole.label or len({p.label for p in self._recent}) == 1:
                self._whole = answer
            self._age = 0
        return LiveAnswer(self._whole, boxes)
