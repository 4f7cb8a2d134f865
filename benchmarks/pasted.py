"""Writes annotated sets of the hard kinds of scene, from ETH-80's objects pasted onto other photos."""

import csv
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from fscil_demo.cli.command import FOLDER, PlainErrors

_SIZE = (1280, 960)
_TAUGHT, _TEACHING_PHOTOS, _TRIED_PHOTOS = 5, 3, 24
_SHAPED_KINDS = ("car", "cow", "cup", "dog", "horse")  # two apples or tomatoes can hardly be told apart by anyone
_VIEWS = ("045", "066", "068", "090")  # degrees from above
_PLACES = ("_table", "_sofa", "_bookshelf", "_laptop", "_bench", "_chair", "_stove")
_PEOPLE = ("_person", "_bow_tie", "_sunglasses", "_harmonica", "_neck_brace")
Placed = tuple[str, float, float, float]  # an object, its middle in shares, and its long side as a share of the width


class Studio:
    """Makes the photos of one set."""

    def __init__(self, eth: Path, backdrops: Path, seed: str) -> None:
        self.rng, self.views = random.Random(seed), dict[str, list[Path]]()
        for file in sorted(eth.rglob("*-[0-9][0-9][0-9]-[0-9][0-9][0-9].png")):
            if file.stem.split("-")[1] in _VIEWS:
                self.views.setdefault(file.stem.split("-")[0], []).append(file)
        self._backdrops = sorted(backdrops.rglob("*.jpg"))

    def objects(self, number: int, alike: bool = False) -> list[str]:
        """Return some objects: all of one kind, or of all kinds in turn."""
        kinds = self.rng.sample(_SHAPED_KINDS, 1 if alike else len(_SHAPED_KINDS)) + ["pear", "tomato"] * (not alike)
        ten = {kind: self.rng.sample([name for name in self.views if name.startswith(kind)], 10) for kind in kinds}
        return [ten[kinds[place % len(kinds)]][place] for place in range(number)]

    def backdrop(self, *words: str) -> Path:
        """Return a photo that has one of these words in its name."""
        return self.rng.choice([file for file in self._backdrops if file.stem.endswith(words)])

    def scatter(self, names: Sequence[str], low: float, high: float) -> list[Placed]:
        """Give each object a cell of its own in a 4 by 3 grid."""
        rng, cells = self.rng, self.rng.sample(range(12), len(names))
        middles = ((0.17 + 0.22 * (cell % 4), 0.2 + 0.3 * (cell // 4)) for cell in cells)
        return [
            (name, x + rng.uniform(-0.03, 0.03), y + rng.uniform(-0.04, 0.04), rng.uniform(low, high))
            for name, (x, y) in zip(names, middles, strict=True)
        ]

    def photograph(self, backdrop: Path, placed: Sequence[Placed], poor: bool) -> tuple[Image.Image, list[tuple]]:
        """Return the photo and each object's box in pixels. A ``poor`` camera is soft, noisy and off colour."""
        rng, boxes = self.rng, []
        with Image.open(backdrop) as opened:
            shaken = ImageOps.fit(opened.convert("RGB"), _SIZE, bleed=rng.uniform(0, 0.03))
        for name, x, y, size in placed:
            file = rng.choice(self.views[name])
            thing = Image.open(file).convert("RGBA")
            thing.putalpha(
                Image.open(file.parent / "maps" / f"{file.stem}-map.png").convert("L").filter(ImageFilter.MinFilter(3))
            )
            thing = thing.rotate(rng.uniform(-15, 15), Image.Resampling.BICUBIC)
            thing = ImageOps.contain(thing.crop(thing.getbbox()), (round(size * _SIZE[0]),) * 2)
            left, top = round(x * _SIZE[0] - thing.width / 2), round(y * _SIZE[1] - thing.height / 2)
            shaken.paste(thing, (left, top), thing)
            boxes.append((name, left, top, left + thing.width, top + thing.height))
        photo = ImageEnhance.Brightness(shaken).enhance(rng.uniform(0.8, 1.15))
        if poor:
            noise = np.random.default_rng(rng.getrandbits(32)).normal(0, 6, (*_SIZE[::-1], 1))
            tinted = np.asarray(photo.filter(ImageFilter.GaussianBlur(1.5))) * [rng.uniform(0.8, 1.15) for _ in "RGB"]
            photo = Image.fromarray((tinted + noise).clip(0, 255).astype(np.uint8))
        return photo, boxes


def plans(studio: Studio, case: str) -> Iterator[tuple[str, Path, list[Placed], list[str]]]:
    """Yield each photo's split, backdrop and objects, and which of those get a label."""
    rng, every = studio.rng, studio.objects(10, alike=case == "touching")
    taught, others = every[:_TAUGHT], every[_TAUGHT:]
    room, people = studio.backdrop("_table", "_sofa"), {name: studio.backdrop(*_PEOPLE) for name in taught}

    def held(name: str) -> Placed:
        return name, rng.choice((0.22, 0.78)) + rng.uniform(-0.05, 0.05), rng.uniform(0.4, 0.7), rng.uniform(0.2, 0.3)

    for name in taught * _TEACHING_PHOTOS:
        alone = [
            held(name)
            if case == "held"
            else (name, rng.uniform(0.4, 0.6), rng.uniform(0.4, 0.6), rng.uniform(0.2, 0.4))
        ]
        if case == "held":
            room = people[name]
        if case == "moved":
            room = studio.backdrop(*_PLACES)
            alone = [(name, rng.uniform(0.4, 0.6), 0.5, rng.uniform(0.25, 0.7))]
        yield (
            "train",
            room,
            studio.scatter([name, *rng.sample(others, 2)], 0.16, 0.22) if case == "crowded" else alone,
            [name],
        )
    for _ in range(_TRIED_PHOTOS):
        some, elsewhere = rng.sample(taught, rng.randint(1, 3)), studio.backdrop(*_PLACES)
        if case == "touching":
            row = [
                (name, 0.3 + 0.19 * place, rng.uniform(0.45, 0.6), 0.22)
                for place, name in enumerate(rng.sample(taught, 3))
            ]
            yield "test", elsewhere, row, taught
        elif case == "small":
            yield "test", elsewhere, studio.scatter(some, 0.08, 0.14), taught
        elif case == "moved":
            yield "test", elsewhere, [(some[0], rng.uniform(0.4, 0.6), 0.5, rng.uniform(0.25, 0.7))], taught
        elif case == "crowded":
            yield "test", room, studio.scatter(some + rng.sample(others, 3), 0.14, 0.22), taught
        else:
            yield "test", rng.choice([*people.values()]), [held(some[0])], taught


@click.command(cls=PlainErrors)
@click.argument("eth", type=FOLDER)
@click.argument("backdrops", type=FOLDER)
@click.argument("out", type=FOLDER)
@click.option("--seed", default=0)
def main(eth: Path, backdrops: Path, out: Path, seed: int) -> None:
    """ETH is ETH-80 with its masks. BACKDROPS has photos named as in ajschumacher/imagen."""
    for case in ("small", "touching", "crowded", "held", "moved"):
        studio, rows = Studio(eth, backdrops, f"{case} {seed}"), []
        for number, (split, backdrop, placed, labelled) in enumerate(plans(studio, case)):
            photo, boxes = studio.photograph(backdrop, placed, poor=case == "small" and split == "test")
            file = out / f"{case}-{seed}" / split / f"{number:03}.jpg"
            file.parent.mkdir(parents=True, exist_ok=True)
            photo.save(file, quality=90)
            rows += [(f"{split}/{file.name}", *box) for box in boxes if box[0] in labelled]
        with (out / f"{case}-{seed}" / "labels.csv").open("w", encoding="utf-8", newline="") as table:
            csv.writer(table).writerows([("filename", "class", "xmin", "ymin", "xmax", "ymax"), *rows])


if __name__ == "__main__":
    main()
