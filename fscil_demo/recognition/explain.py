"""Why an answer came out as it did, and what a class borrowed."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.inputs.names import name_key
from fscil_demo.recognition.prediction import Prediction
from fscil_demo.recognition.recognizer import Recognizer

_NEAREST_PHOTOS = 3
_LENDERS = 6


@dataclass(frozen=True)
class Explanation:
    """The parts that a method or an answer does not have are None or empty."""

    answer: Prediction
    text_share: float | None  # of what raises the top class above a usual one; the picture has the rest
    nearest: list[tuple[str, int, float]]  # taught photos: the class, the photo's place in it, and its likeness
    before: Prediction | None  # the answer without the top class, if that was taught


@dataclass(frozen=True)
class Lenders:
    """The known classes that a taught class's prototype drew on most."""

    weights: dict[str, float]
    trust: float | None


def explain(recognizer: Recognizer, feature: Tensor, only_taught: bool = False) -> Explanation:
    """Explain the answer for one (dim,) feature."""
    answer, verdict = (
        recognizer.predict_features(feature[None], only_taught)[0],
        recognizer.classifier.score(feature[None]),
    )
    top, names = name_key(answer.nearest), _column_names(recognizer)
    # A base class with added photos has two columns.
    column = max(
        (c for c, name in enumerate(names) if name_key(name) == top), key=lambda c: verdict.probabilities[0, c]
    )
    base = len(recognizer.method.base.manifest.classes)
    text, picture = (
        0.0 if part is None else max(0.0, (part[0, column] - part[0, :base].mean()).item())
        for part in (verdict.text, verdict.picture)
    )
    places = [(one.name, place) for one in recognizer.taught for place in range(len(one.features))]
    photos = torch.cat([feature[None][:0], *(one.features for one in recognizer.taught)])
    likeness, rows = (centred(recognizer, photos) @ centred(recognizer, feature)).sort(descending=True)
    nearest = [
        (*places[row], value) for value, row in zip(likeness.tolist(), rows[:_NEAREST_PHOTOS].tolist(), strict=False)
    ]
    taught = any(name_key(one.name) == top for one in recognizer.taught)
    before = recognizer.without(top).predict_features(feature[None], only_taught)[0] if taught else None
    return Explanation(answer, text / (text + picture) if text + picture else None, nearest, before)


def lenders(recognizer: Recognizer, name: str) -> Lenders | None:
    """Return what the graph gave a taught class, if the method has a graph."""
    names = _column_names(recognizer)
    column = len(names) - len(recognizer.taught) + recognizer.taught.index(recognizer.find(name))
    if (borrowing := recognizer.classifier.borrowing(column)) is None:
        return None
    weights, columns = borrowing.weights.topk(min(_LENDERS, len(borrowing.weights)))
    pairs = zip(columns.tolist(), weights.tolist(), strict=True)
    return Lenders({names[column]: weight for column, weight in pairs if weight > 0}, borrowing.trust)


def _column_names(recognizer: Recognizer) -> list[str]:
    return [*recognizer.method.base.manifest.classes, *(one.name for one in recognizer.taught)]


def centred(recognizer: Recognizer, features: Tensor) -> Tensor:
    """Return unit vectors from the middle of the base classes. Their cosines compare photos under any method."""
    return F.normalize(features - recognizer.method.base.tensors["means"].mean(0), dim=-1)
