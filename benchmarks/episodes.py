"""Drawing few-shot episodes from class folders, for the accuracy benchmarks."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from fscil_demo import open_collection
from fscil_demo.model.method import Method
from fscil_demo.recognition.recognizer import Recognizer
from fscil_demo.recognition.teaching import SupportSet
from trainer.data.features import FeatureCache
from trainer.data.statistics import stack_classes

Features = dict[str, Tensor]

_QUERIES = 40  # for each class, at most


@dataclass(frozen=True)
class Episode:
    """A recognizer taught one session, and the taught classes' other photos."""

    recognizer: Recognizer
    queries: Tensor  # (photos, dim)
    answers: Tensor  # (photos,): columns of the recognizer's scores
    shots: Tensor  # (photos,): how many photos each query's class was taught from

    def right(self) -> Tensor:
        """Return (photos,): whether the top class is right, refused or not."""
        return self.recognizer.score(self.queries).probabilities.argmax(1) == self.answers

    def kept(self) -> Tensor:
        """Return (photos,): whether an answer is given."""
        return self.recognizer.score(self.queries).known >= 0.5


def read_features(method: Method, folder: Path) -> Features:
    """Return each class folder's (photos, dim) features."""
    cache = FeatureCache(method.towers)
    with open_collection(folder) as collection:
        return {name: cache.read(files) for name, files in cache.embedded(collection.classes()).items()}


def teach(
    method: Method, classes: Mapping[str, Tensor], shots: Sequence[int], seed: int, numbered: bool = False
) -> Episode:
    """Teach every class, dealing the numbers of ``shots`` out in turn. The draw depends on the seed alone."""
    rng, supports, queries = random.Random(seed), [], []
    for place, (name, features) in enumerate(classes.items()):
        shuffled = features[rng.sample(range(len(features)), len(features))]
        photos = shots[(place + seed) % len(shots)]
        supports.append(SupportSet(f"class {place + 1}" if numbered else name, shuffled[:photos]))
        queries.append(shuffled[photos:][:_QUERIES])
    recognizer = Recognizer(method)
    recognizer.learn(supports)
    rows, places = stack_classes(queries)
    columns = places.new_tensor([recognizer.classes.index(recognizer.find(support.name).name) for support in supports])
    return Episode(recognizer, rows, columns[places], places.new_tensor([len(x.features) for x in supports])[places])


def percent(flags: Tensor) -> float:
    """Return the share that is true."""
    return 100 * flags.double().mean().item()


def print_row(title: str, cells: Sequence[float | str]) -> None:
    """Print one row of a Markdown table."""
    print(
        "|", " | ".join([title, *(cell if isinstance(cell, str) else f"{cell:.1f}" for cell in cells)]), "|", flush=True
    )
