"""The incremental protocol and its metrics. All accuracies are top-1, in percent."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean, harmonic_mean, stdev
from typing import Any

import torch
from torch import Tensor

from fscil_demo.inputs.names import name_key
from fscil_demo.recognition.recognizer import Recognizer
from fscil_demo.recognition.teaching import SupportSet

_CLASSES_AT_ONCE = 32


@dataclass(frozen=True)
class SessionResult:
    """Accuracy on the test photos of every class seen so far, with all of them competing."""

    classes: int
    accuracy: float
    base: float
    new: float | None  # None before any class is taught
    answers: Counter[tuple[str, str]] = field(default_factory=Counter)  # for the new classes: (truth, answer)


def run_sessions(
    recognizer: Recognizer, sessions: Sequence[Sequence[SupportSet]], test_features: Callable[[str], Tensor]
) -> Iterator[SessionResult]:
    """Test, then teach each session and test again. A class is not seen in any way before its session.

    Args:
        test_features: gives a class's (photos, dim) test features, so that only a few classes are in memory.
    """
    base, new = recognizer.classes, []
    for supports in ((), *sessions):
        recognizer.learn(supports)
        new += [support.name for support in supports]
        of_base, of_new = (_answers(recognizer, names, test_features) for names in (base, new))
        accuracies = _accuracy(of_base + of_new), _accuracy(of_base), _accuracy(of_new) if new else None
        yield SessionResult(len(recognizer.classes), *accuracies, of_new)


def summarise(results: Sequence[SessionResult]) -> dict[str, float]:
    """Return the figures that papers report for one run of two or more sessions."""
    last = results[-1]
    assert last.new is not None
    return {
        "first": results[0].accuracy,
        "last": last.accuracy,
        "average": fmean(result.accuracy for result in results),
        "base": last.base,
        "new": last.new,
        "harmonic": float(harmonic_mean([last.base, last.new])),
    }


def aggregate(runs: list[list[SessionResult]]) -> dict[str, Any]:
    """Return each figure's mean over the runs, and under ``spread`` its standard deviation."""
    summaries = [summarise(run) for run in runs]
    figures = {name: [summary[name] for summary in summaries] for name in summaries[0]}
    sessions = [
        {
            "classes": results[0].classes,
            "accuracy": fmean(result.accuracy for result in results),
            "spread": _spread([result.accuracy for result in results]),
            "base": fmean(result.base for result in results),
            "new": None if results[0].new is None else fmean(result.new or 0 for result in results),
        }
        for results in zip(*runs, strict=True)
    ]
    return {
        **{name: fmean(values) for name, values in figures.items()},
        "spread": {name: _spread(values) for name, values in figures.items()},
        "sessions": sessions,
        "runs": len(runs),
    }


def _spread(values: list[float]) -> float | None:
    return stdev(values) if len(values) > 1 else None


def _answers(
    recognizer: Recognizer, names: Sequence[str], test_features: Callable[[str], Tensor]
) -> Counter[tuple[str, str]]:
    """Count each pair of a true class and an answer. The top class counts, refused or not."""
    classes, counts = recognizer.classes, Counter[tuple[str, str]]()
    spelling = {name_key(name): name for name in classes}
    for start in range(0, len(names), _CLASSES_AT_ONCE):
        features = {spelling[name_key(name)]: test_features(name) for name in names[start : start + _CLASSES_AT_ONCE]}
        top = recognizer.score(torch.cat([*features.values()])).probabilities.argmax(1).tolist()
        truths = (name for name, rows in features.items() for _ in range(len(rows)))
        counts.update(zip(truths, (classes[column] for column in top), strict=True))
    return counts


def _accuracy(answers: Counter[tuple[str, str]]) -> float:
    return 100 * sum(number for (truth, answer), number in answers.items() if truth == answer) / answers.total()
