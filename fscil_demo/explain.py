"""Why an answer came out as it did, what a class borrowed, and what looks wrong about some photos."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.names import name_key
from fscil_demo.recognizer import Prediction, Recognizer
from fscil_demo.shots import Teaching, features_of

_NEAREST_PHOTOS = 3
_LENDERS = 6
_ODD_SHARE, _ODD_GAP = 0.5, 0.15  # an odd photo has under this share of the others' likeness, by at least this much
_SAME_CLASS = 0.8  # of confidence, on average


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
    top, names = name_key(next(iter(answer.scores))), _column_names(recognizer)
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
    likeness, rows = (_directions(recognizer, photos) @ _directions(recognizer, feature)).sort(descending=True)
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


def odd_photos(recognizer: Recognizer, name: str, features: Tensor) -> list[int]:
    """Return which of these (photos, dim) look unlike the rest of their class, its earlier photos included."""
    earlier = [one.features for one in recognizer.taught if name_key(one.name) == name_key(name)]
    directions = _directions(recognizer, torch.cat([features, *earlier]))
    photos = len(directions)
    if photos < 3:
        return []
    totals = (directions @ directions.T).fill_diagonal_(0).sum(1)
    own, others = totals / (photos - 1), (totals.sum() - 2 * totals) / ((photos - 1) * (photos - 2))
    odd = (own < _ODD_SHARE * others) & (others - own > _ODD_GAP)
    return odd[: len(features)].nonzero().flatten().tolist()


def look_alike(recognizer: Recognizer, name: str, features: Tensor) -> str | None:
    """Return the other class that all these (photos, dim) are already taken for, if there is one."""
    answers = recognizer.predict_features(features)
    if len({answer.label for answer in answers}) != 1 or not answers[0].label:
        return None
    sure = sum(answer.confidence for answer in answers) / len(answers) >= _SAME_CLASS
    return answers[0].label if sure and name_key(answers[0].label) != name_key(name) else None


def warnings(recognizer: Recognizer, name: str, features: Tensor, files: list[str]) -> list[str]:
    """Return in plain words what a teacher should know about these photos. None of it stops the teaching."""
    notes = [
        f"{files[row]} looks unlike the other photos of this class." for row in odd_photos(recognizer, name, features)
    ]
    if other := look_alike(recognizer, name, features):
        notes.append(f'These photos already look like "{other}", so the two classes may be confused.')
    return notes


def teaching_warnings(recognizer: Recognizer, teachings: Sequence[Teaching]) -> list[str]:
    """Return the warnings for each class that is about to be taught."""
    return [
        f"{one.name}: {note}" if len(teachings) > 1 else note
        for one in teachings
        for note in warnings(
            recognizer, one.name, features_of(one.shots, recognizer.method), [s.file for s in one.shots]
        )
    ]


def _column_names(recognizer: Recognizer) -> list[str]:
    return [*recognizer.method.base.manifest.classes, *(one.name for one in recognizer.taught)]


def _directions(recognizer: Recognizer, features: Tensor) -> Tensor:
    return F.normalize(features - recognizer.method.base.tensors["means"].mean(0), dim=-1)
