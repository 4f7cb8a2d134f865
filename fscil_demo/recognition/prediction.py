"""The answers for one photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fscil_demo.inputs.boxes import Box


@dataclass(frozen=True)
class Detection:
    """One taught thing in a photo."""

    label: str
    confidence: float  # the probability that this thing is there
    box: Box


def detections_json(file: str, detections: Sequence[Detection]) -> dict[str, object]:
    """Return a photo's detections as the command line and the HTTP API give them."""
    return {"file": file, "detections": [vars(one) | {"box": list(one.box)} for one in detections]}


class Prediction:
    """It holds its scores as one row of numbers, so that thousands of answers among thousands of classes stay small."""

    def __init__(
        self,
        names: Sequence[str],
        probabilities: np.ndarray,
        known: float,
        box: Box | None = None,
        remembered: bool = False,
    ) -> None:
        self.names, self._probabilities = names, probabilities
        self.box = box  # where the answer is, or None for the whole photo
        self.remembered = remembered  # whether this very photo was taught
        self.known = known  # the probability that the photo shows one of the classes
        self.nearest = names[int(probabilities.argmax())]
        self.label = self.nearest if known >= 0.5 else None  # None for "none of these"

    @cached_property
    def scores(self) -> dict[str, float]:
        """Every class, best first. They sum to 1, given that the photo shows one of them."""
        return self.top()

    @property
    def confidence(self) -> float:
        """The probability that ``label`` is right."""
        return 1 - self.known if self.label is None else self.known * self._probabilities.max().item()

    def top(self, number: int | None = None) -> dict[str, float]:
        """Return the first of ``scores``."""
        order = (-self._probabilities).argsort(kind="stable")[:number]
        return dict(zip([self.names[column] for column in order], self._probabilities[order].tolist(), strict=True))

    def as_json(self, file: str) -> dict[str, object]:
        """Return it as the command line and the HTTP API give it."""
        box = self.box and list(self.box)
        return {"file": file, "label": self.label, "scores": self.top(), "known": self.known, "box": box}

    def at(self, box: Box | None) -> "Prediction":
        """Return the same answer, for this part of the photo."""
        return Prediction(self.names, self._probabilities, self.known, box, self.remembered)

    def doubted(self, share: float) -> "Prediction":
        """Return the same scores, with only this share of ``known``."""
        return Prediction(self.names, self._probabilities, self.known * share)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prediction) and self.as_json("") == other.as_json("")

    def __repr__(self) -> str:
        return f"Prediction(label={self.label!r}, confidence={self.confidence:.3f}, known={self.known:.3f})"
