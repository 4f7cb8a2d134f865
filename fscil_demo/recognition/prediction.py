"""The answer for one photo."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np


class Prediction:
    """It holds its scores as one row of numbers, so that thousands of answers among thousands of classes stay small."""

    def __init__(self, names: Sequence[str], probabilities: np.ndarray, known: float) -> None:
        self._names, self._probabilities = names, probabilities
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
        return dict(zip([self._names[column] for column in order], self._probabilities[order].tolist(), strict=True))

    def as_json(self, file: str) -> dict[str, object]:
        """Return it as the command line and the HTTP API give it."""
        return {"file": file, "label": self.label, "scores": self.top(), "known": self.known}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prediction) and self.as_json("") == other.as_json("")

    def __repr__(self) -> str:
        return f"Prediction(label={self.label!r}, confidence={self.confidence:.3f}, known={self.known:.3f})"
