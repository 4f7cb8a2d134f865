"""A few-shot experiment on a handful of classes: the benchmark's protocol, for several methods and shots."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from torch import Tensor

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.evaluation.protocol import SessionResult, aggregate, run_sessions
from fscil_demo.evaluation.sampling import draw_shots, in_sessions
from fscil_demo.inputs.names import count, name_key
from fscil_demo.model.baselines import Means
from fscil_demo.model.method import Method
from fscil_demo.recognition.recognizer import Recognizer
from fscil_demo.recognition.teaching import SupportSet

_FEWER_SHOTS = (1, 2, 3, 5, 10, 20)
CSV_COLUMNS = ("method", "shots", "seeds", "session", "classes", "accuracy", "spread", "base", "new")


@dataclass(frozen=True)
class Design:
    """What to run."""

    ways: int
    shots: int
    seeds: int
    off: tuple[str, ...] = ()  # of the method's switches
    baselines: bool = True

    def __post_init__(self) -> None:
        most = {"ways": limits.TAUGHT_CLASSES, "shots": limits.PHOTOS_PER_CLASS - 1, "seeds": limits.EXPERIMENT_SEEDS}
        for name, highest in most.items():
            if not isinstance(getattr(self, name), int) or not 1 <= getattr(self, name) <= highest:
                raise FscilError(f"Give the {name} as a whole number from 1 to {highest:,}.")

    def usable(self, method: Method, photos: Mapping[str, int]) -> list[str]:
        """Return the classes that can take part: new ones, with a photo left over to test on."""
        base = {name_key(name) for name in method.base.manifest.classes}
        names = [name for name, number in photos.items() if number > self.shots and name_key(name) not in base]
        if not names:
            raise FscilError(
                f"An experiment with {count(self.shots, 'shot')} needs new classes of {self.shots + 1} photos or more. "
                "Lower the shots, or choose other classes."
            )
        return names


def run_comparison(
    method: Method, classes: Sequence[SupportSet], design: Design
) -> Iterator[tuple[float, dict[str, Any] | None]]:
    """Yield the share done after each session, with the results so far whenever every method has one more run.

    Each seed draws each class's shots. The rest of its photos are its test photos, and the base
    classes are tested on the base model's held-out photos.
    """
    own = method.base.manifest.method + "".join(f", no {part}" for part in design.off)
    methods = {own: method.without(design.off)}
    methods |= {name: other for name, other in (baselines(method) if design.baselines else {}).items() if name != own}
    every_shots = [design.shots, *(shots for shots in _FEWER_SHOTS if shots < design.shots)]
    runs: dict[str, dict[int, list[list[SessionResult]]]] = {name: defaultdict(list) for name in methods}
    done, total = 0, design.seeds * len(every_shots) * len(methods) * (1 + len(in_sessions(classes, design.ways)))
    for shots in every_shots:
        for seed in range(design.seeds):
            for name, each in methods.items():
                runs[name][shots].append([])
                for result in _run(each, classes, design, shots, seed):
                    runs[name][shots][-1].append(result)
                    done += 1
                    yield done / total, None
            names = [one.name for one in classes]
            results = {name: {str(n): aggregate(each) for n, each in by.items()} for name, by in runs.items()}
            confusion = _confusion(names, sum((run[-1].answers for run in runs[own][design.shots]), Counter()))
            yield done / total, {**asdict(design), "classes": names, "results": results, "confusion": confusion}


def baselines(method: Method) -> dict[str, Method]:
    """Return the methods to compare this one with, on the same base classes."""
    return {"means": Means(method.base.changed(method="means")), **method.baselines()}


def csv_rows(study: Mapping[str, Any]) -> Iterator[Sequence[object]]:
    """Yield the results as rows of ``CSV_COLUMNS``."""
    for method, by_shots in study["results"].items():
        for shots, result in by_shots.items():
            for number, session in enumerate(result["sessions"], 1):
                yield [method, int(shots), result["runs"], number, *(session[name] for name in CSV_COLUMNS[4:])]


def _run(
    method: Method, classes: Sequence[SupportSet], design: Design, shots: int, seed: int
) -> Iterator[SessionResult]:
    dim, supports, test = method.embed([]).shape[1], [], {}
    for one in classes:
        features = one.features[draw_shots(range(len(one.features)), one.name, seed), :dim]
        supports.append(SupportSet(one.name, features[:shots], one.description))
        test[one.name] = features[design.shots :]  # the same photos at every number of shots

    def test_features(name: str) -> Tensor:
        return test[name] if name in test else method.base.probes_of(name)[:, :dim]

    return run_sessions(Recognizer(method), in_sessions(supports, design.ways), test_features)


def _confusion(names: Sequence[str], answers: Counter[tuple[str, str]]) -> list[list[int]]:
    places, counts = {name: place for place, name in enumerate(names)}, [[0] * (len(names) + 1) for _ in names]
    for (truth, answer), number in answers.items():
        counts[places[truth]][places.get(answer, -1)] += number
    return counts
