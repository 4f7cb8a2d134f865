"""What visitors meet beyond top-1: strangers, uneven classes, words alone, calibration and forgetting."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import click
import torch
from torch import Tensor

from benchmarks.episodes import Episode, Features, percent, print_row, read_features, teach
from fscil_demo import Recognizer
from fscil_demo.cli.command import FOLDER, PlainErrors
from fscil_demo.model.baselines import plain_names
from fscil_demo.model.method import Method

_DRAWS = 4
_STRANGERS = 20  # photos of each class of the other domains
_BINS = 10


@click.command(cls=PlainErrors)
@click.argument("domains", nargs=-1, required=True, type=FOLDER)
@click.option("--model", type=FOLDER)
def main(domains: tuple[Path, ...], model: Path | None) -> None:
    """Measure each folder of class folders in DOMAINS. The other domains' photos are its strangers."""
    method = Recognizer.load(model).method
    features = [read_features(method, domain) for domain in domains]
    rows: dict[str, list[float | str]] = {}
    for classes in features:
        strangers = torch.cat([f[:_STRANGERS] for other in features if other is not classes for f in other.values()])
        for title, cell in (_refusals(method, classes, strangers) | _uneven(method, classes)).items():
            rows.setdefault(title, []).append(cell)
    print_row("", [domain.name for domain in domains])
    for title, cells in rows.items():
        print_row(title, cells)
    _many_classes(method, features)


def _refusals(method: Method, classes: Features, strangers: Tensor) -> dict[str, float | str]:
    cells: dict[str, float | str] = {}
    half = dict(list(classes.items())[::2])
    for shots in (1, 5, 15):
        episodes = [teach(method, classes, [shots], seed) for seed in range(_DRAWS)]
        cells[f"Strangers refused / right answers kept, {shots}-shot"] = _refused_and_kept(episodes, strangers)
        if shots < 15:
            cells[f"Calibration error, {shots}-shot"] = _calibration_error(episodes)
    alone = [teach(method, {name: features}, [5], 0) for name, features in classes.items()]
    cells["The same with one class taught, 5-shot"] = _refused_and_kept(alone, strangers)
    siblings = torch.cat([features for name, features in classes.items() if name not in half])
    episodes = [teach(method, half, [5], seed) for seed in range(_DRAWS)]
    cells["The same, strangers from its own domain, 5-shot"] = _refused_and_kept(episodes, siblings)
    return cells


def _uneven(method: Method, classes: Features) -> dict[str, float | str]:
    many = min(len(features) for features in classes.values()) * 3 // 4
    cells: dict[str, float | str] = {}
    for title, shots in (("3-photo classes beside 3-photo ones", [3]), ("and beside large ones", [3, many])):
        episodes = [teach(method, classes, shots, seed) for seed in range(_DRAWS)]
        cells[title] = fmean(percent(each.right()[each.shots == 3]) for each in episodes)

    ours, zero_shot = [], []
    for each in (teach(method, classes, [0, 5], seed) for seed in range(_DRAWS)):
        texts = plain_names(method.text, each.recognizer.classes)
        by_name = (each.queries[:, : texts.shape[1]] @ texts.T).argmax(1) == each.answers
        ours.append(percent((each.right() & each.kept())[each.shots == 0]))
        zero_shot.append(percent(by_name[each.shots == 0]))
    return cells | {"Words-only classes, refusals as errors / zero-shot": f"{fmean(ours):.0f} / {fmean(zero_shot):.0f}"}


def _many_classes(method: Method, features: Sequence[Features]) -> None:
    """Teach forty classes, taken from the domains in turn."""
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*(classes.items() for classes in features)))
    every = dict(filter(None, in_turn))
    episodes = [teach(method, dict(list(every.items())[:40]), [5], seed) for seed in range(_DRAWS)]
    after = fmean(each.recognizer.base_accuracy() for each in episodes)
    kept = fmean(percent(each.kept()[each.right()]) for each in episodes)
    print(f"\nBase accuracy: {Recognizer(method).base_accuracy():.2%}, and {after:.2%} after 40 new classes.")
    print(f"Right answers kept among those classes: {kept:.1f}%")


def _refused_and_kept(episodes: Sequence[Episode], strangers: Tensor) -> str:
    refused = fmean(percent(each.recognizer.score(strangers).known < 0.5) for each in episodes)
    return f"{refused:.0f} / {percent(torch.cat([each.kept()[each.right()] for each in episodes])):.0f}"


def _calibration_error(episodes: Sequence[Episode]) -> float:
    """The expected gap, in points, between the top score and how often it is right."""
    confidence = torch.cat([each.recognizer.score(each.queries).probabilities.amax(1) for each in episodes])
    gaps = confidence - torch.cat([each.right() for each in episodes]).float()
    bins = (confidence * _BINS).long().clamp(max=_BINS - 1)
    return 100 * torch.zeros(_BINS).index_add(0, bins, gaps).abs().sum().item() / len(gaps)


if __name__ == "__main__":
    main()
