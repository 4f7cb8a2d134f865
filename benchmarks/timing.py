"""Timing two things side by side, and the photos to time them on."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from fscil_demo.inputs.photos import SUFFIXES

_PAUSE = 0.05  # for the other side's idle threads to stop spinning
_MANY, _LARGE, _TWELVE_MEGAPIXELS = 500, 5, (4000, 3000)


@dataclass(frozen=True)
class Inputs:
    """Photo files of three kinds."""

    small: list[Path]  # 500 of them, as they are in the folder
    large: list[Path]  # 12-megapixel JPEGs
    scratch: Path

    @classmethod
    def of(cls, folder: Path, scratch: Path) -> "Inputs":
        """Take a folder's photos, over and over if they are few. Enlarged ones get a sensor's noise."""
        found = sorted(file for file in folder.rglob("*") if file.suffix.lower() in SUFFIXES)
        small = list(itertools.islice(itertools.cycle(found[:: max(1, len(found) // _MANY)]), _MANY))
        large, noise = [], np.random.default_rng(0).integers(-6, 7, (*_TWELVE_MEGAPIXELS[::-1], 1), np.int16)
        for number, file in enumerate(small[:_LARGE]):
            pixels = np.asarray(Image.open(file).convert("RGB").resize(_TWELVE_MEGAPIXELS)) + noise
            large.append(scratch / f"large-{number}.jpg")
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(large[-1], quality=90)
        return cls(small, large, scratch)


def seconds(work: Callable[[], object]) -> float:
    """Return how long the work takes."""
    time.sleep(_PAUSE)
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(works: Sequence[Callable[..., object]], rounds: int, warm_up: bool = True) -> list[float]:
    """Run the works in turn, each given the round's number. Returns each one's median time."""
    times = [[seconds(partial(work, number)) for work in works] for number in range(rounds + warm_up)]
    return [statistics.median(each) for each in zip(*times[warm_up:], strict=True)]


def report(what: str, *times: float, beside: str = "stock") -> None:
    """Print our time and, if there is one, the baseline's."""
    ours, baseline = times[0], times[1] if len(times) > 1 else None
    line = f"{what:58}{1000 * ours:9.0f} ms"
    if baseline:
        ratio = (
            f"{baseline / ours:.2f} times its speed"
            if beside.startswith("stock")
            else f"{ours / baseline:.2f} times its time"
        )
        line += f"   {beside}: {1000 * baseline:.0f} ms; {ratio}"
    print(line, flush=True)
