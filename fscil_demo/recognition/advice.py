"""What looks wrong about the photos that are about to be taught."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fscil_demo.inputs.names import name_key
from fscil_demo.recognition.explain import centred
from fscil_demo.recognition.recognizer import Recognizer
from fscil_demo.recognition.shots import Enrollment, taught_features

_ODD_SHARE, _ODD_GAP = 0.5, 0.15  # an odd photo has under this share of the others' likeness, by at least this much
_SAME_CLASS = 0.8  # of confidence, on average


def odd_photos(recognizer: Recognizer, name: str, features: Tensor) -> list[int]:
    """Return which of these (photos, dim) look unlike the rest of their class, its earlier photos included."""
    earlier = [one.features for one in recognizer.taught if name_key(one.name) == name_key(name)]
    directions = centred(recognizer, torch.cat([features, *earlier]))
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


def enrollment_warnings(recognizer: Recognizer, enrollments: Sequence[Enrollment]) -> list[str]:
    """Return the warnings for each class that is about to be taught."""
    return [
        f"{one.name}: {note}" if len(enrollments) > 1 else note
        for one in enrollments
        for note in warnings(
            recognizer, one.name, taught_features(one.shots, recognizer.method), [s.file for s in one.shots]
        )
    ]
