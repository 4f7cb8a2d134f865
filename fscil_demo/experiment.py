"""The incremental protocol and its metrics. All accuracies are top-1, in percent."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, harmonic_mean

from torch import Tensor

from fscil_demo.names import name_key
from fscil_demo.recognizer import Lesson, Recognizer


@dataclass(frozen=True)
class SessionResult:
    """Accuracy on the test photos of every class seen so far, with all of them competing."""

    classes: int
    accuracy: float
    base: float
    new: float | None  # None before any class is taught


def run_sessions(
    recognizer: Recognizer, sessions: Sequence[Sequence[Lesson]], test_features: Callable[[str], Tensor]
) -> Iterator[SessionResult]:
    """Test, then teach each session and test again. A class is not seen in any way before its session.

    Args:
        test_features: gives a class's (photos, dim) test features, so that one class at a time is in memory.
    """
    base, new = recognizer.classes, []
    for lessons in ((), *sessions):
        recognizer.learn(lessons)
        new += [lesson.name for lesson in lessons]
        base_right, base_total = _count_right(recognizer, base, test_features)
        new_right, new_total = _count_right(recognizer, new, test_features)
        yield SessionResult(
            classes=len(recognizer.classes),
            accuracy=100 * (base_right + new_right) / (base_total + new_total),
            base=100 * base_right / base_total,
            new=100 * new_right / new_total if new_total else None,
        )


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


def _count_right(
    recognizer: Recognizer, names: Sequence[str], test_features: Callable[[str], Tensor]
) -> tuple[int, int]:
    """The top class counts, refused or not."""
    columns = {name_key(name): column for column, name in enumerate(recognizer.classes)}
    right = total = 0
    for name in names:
        top = recognizer.score(test_features(name)).probabilities.argmax(1)
        right, total = right + int((top == columns[name_key(name)]).sum()), total + len(top)
    return right, total
