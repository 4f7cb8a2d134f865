"""Searching a photo for the taught things."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from fscil_demo.inputs.boxes import WHOLE, Box
from fscil_demo.model.encoders.towers import ImageTower
from fscil_demo.model.method import TaughtClass
from fscil_demo.recognition.finding import naming
from fscil_demo.recognition.finding.appearance import Appearance
from fscil_demo.recognition.finding.cut_outs import CutOut, cut_outs
from fscil_demo.recognition.finding.grids import likeness
from fscil_demo.recognition.finding.proposals import Search, Wanted, scene_patches

PATCHES, FINE_PATCHES = 640, 1300  # of a scene
_SMALL = 0.02  # of the photo: things this small call for the finer search
_SURE = 0.8
_HEAT_RANGE = 0.08  # a patch that is this much more like another class does not glow
LARGE = 0.3  # a thing with this share of a photo is what the photo's feature is about
_FOUND = 0.5  # the chance of some taught thing from which a place is reported
LEAST_CHANCE = 0.04  # of a proposal that gets a close look
MOST_LOOKS = 16
_MOST_WANTED = 12  # classes in one search
_MOST_HINTS = 100  # views
_OVERLAP = 0.65  # of the smaller box, for two finds to be one thing


@dataclass(frozen=True, eq=False)
class Find:
    """One place in a photo, and what it may show."""

    box: Box
    chances: dict[str, float]  # by class; what is left of 1 is for none of them

    @property
    def label(self) -> str:
        """The likeliest class."""
        return max(self.chances, key=self.chances.__getitem__)

    @property
    def confidence(self) -> float:
        """The probability that this class is here."""
        return self.chances[self.label]

    @property
    def known(self) -> float:
        """The probability that one of the classes is."""
        return min(1, sum(self.chances.values()))


class Finder:
    """It never changes. Its work and memory do not grow with the number of classes, but for one product."""

    def __init__(self, tower: ImageTower, classes: Sequence[TaughtClass]) -> None:
        self.tower, self.classes = tower, classes
        self.names = {one.name: number for number, one in enumerate(classes)}
        self._last: Wanted | None = None  # a webcam asks for the same classes again and again

    def looks(self, photo: Image.Image) -> list[Find]:
        """Return every place that got a close look, whatever came of it. ``found`` picks the things among them."""
        search = self.search(photo)
        proposals = search.proposals(MOST_LOOKS, LEAST_CHANCE)
        looks = self.look(photo, search, proposals)
        boxes = [one.box for one in found(looks) or looks[:1]]
        if boxes and max(box.area for box in boxes) < _SMALL:  # there may be more, too small for these patches
            search = self.search(photo, FINE_PATCHES)
            known = [one.box for one in looks if one.confidence > _SURE]
            more = [
                one for one in search.proposals(MOST_LOOKS, LEAST_CHANCE) if not any(covers(one[0], b) for b in known)
            ]
            looks += self.look(photo, search, more)
        return looks

    def search(self, photo: Image.Image, patches: int = PATCHES) -> Search:
        """Compare a scene's patches with the classes'."""
        grid = scene_patches(self.tower, photo, patches)
        return Search(grid, self.wanted(grid))

    def look(self, photo: Image.Image, search: Search, proposals: Sequence[tuple[Box, float]]) -> list[Find]:
        """Take a close look at each proposal."""
        if not proposals:
            return []
        boxes, logits = zip(*proposals, strict=True)
        cuts, wanted = cut_outs(self.tower, [(photo, box) for box in boxes]), search.wanted
        finds = []
        for cut, box, row in zip(
            cuts, boxes, naming.chances(naming.clues_of(cuts, logits, wanted.classes)), strict=True
        ):
            heat = naming.heat(cut.patches, wanted.classes[int(row.argmax())], wanted.backdrop)
            finds.append(Find(naming.tightened(cut, heat * cut.contrast.sqrt(), box, 0.4), self._by_name(wanted, row)))
        return finds

    def outline(self, whole: CutOut, name: str) -> Box:
        """Return where a class is in a photo that is known to show it. The encoder does not run again."""
        thing = self.appearance(name)
        return naming.tightened(whole, naming.heat(whole.patches, thing, thing.backdrop), WHOLE, 0.4)

    def heat(self, photo: Image.Image, name: str) -> Tensor:
        """Return (rows, columns), from 0 to 1: how well each part of the photo matches one class."""
        search = self.search(photo)
        own, (others, backdrop) = (
            likeness(search.patches, self.appearance(name).bank),
            search.wanted.match(search.patches),
        )
        ahead = (1 + (own - torch.maximum(others.amax(0), backdrop)) / _HEAT_RANGE).clamp(0, 1)
        return ahead * ((own - backdrop) / (own - backdrop).max().clamp_min(0.35)).clamp_min(0).square()

    def is_large(self, name: str) -> bool:
        """Say whether a class was taught from photos that it fills, more or less."""
        return fmean(box.area for box in self.classes[self.names[name]].boxes) > LARGE

    def appearance(self, name: str) -> Appearance:
        """Return one class's views, unpacked."""
        return Appearance(self.classes[self.names[name]].views)

    def hint(self, patches: Tensor) -> float:
        """Return how well some spot in (rows, columns, dim) patches fits a class, plus its lead over most spots."""
        spots = self._spots(patches, stride=1)
        best = spots[spots.amax(1).topk(min(len(spots), _MOST_HINTS)).indices]
        return (2 * best.amax(1) - best.quantile(0.85, 1)).max().item()

    def wanted(self, patches: Tensor) -> Wanted:
        """Return the classes that those patches are most likely to show."""
        numbers = tuple(range(len(self.classes)))
        if len(numbers) > _MOST_WANTED:
            fits = self._spots(patches, stride=2).amax(1)
            best = torch.zeros(len(numbers)).scatter_reduce(0, self._centres[1], fits, "amax")
            numbers = tuple(sorted(best.topk(_MOST_WANTED).indices.tolist()))
        last = self._last
        if last is None or last.numbers != numbers:
            last = self._last = Wanted(numbers, [Appearance(self.classes[number].views) for number in numbers])
        return last

    def _spots(self, patches: Tensor, stride: int) -> Tensor:
        """Return (views, spots): each view's mean patch against each square of four patches."""
        return self._centres[0] @ F.avg_pool2d(patches.permute(2, 0, 1), 2, stride, ceil_mode=True).flatten(1)

    @cached_property
    def _centres(self) -> tuple[Tensor, Tensor]:
        """Every view's mean patch, and its class."""
        centres = [one.views["centre"] for one in self.classes]
        return F.normalize(torch.cat(centres)), torch.repeat_interleave(torch.tensor([*map(len, centres)]))

    def _by_name(self, wanted: Wanted, row: Tensor) -> dict[str, float]:
        return {self.classes[number].name: chance for number, chance in zip(wanted.numbers, row.tolist(), strict=True)}


def found(looks: Sequence[Find]) -> list[Find]:
    """Return the things that these looks show, the surest first. Of looks that cover each other, the surest stays."""
    kept: list[Find] = []
    for look in sorted(looks, key=lambda look: -look.confidence):
        if look.known >= _FOUND and not any(contradicts(other, look) for other in kept):
            kept.append(look)
    return kept


def contradicts(surer: Find, look: Find) -> bool:
    """Say whether one find speaks against another. A thing is seldom in two places, so a second must be sure."""
    return covers(surer.box, look.box) or (surer.label == look.label and look.confidence < _SURE)


def covers(first: Box, second: Box) -> bool:
    """Say whether most of the smaller box is within the other."""
    return first.common(second) > _OVERLAP * min(first.area, second.area)
