"""Where in a scene a taught thing may be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from fscil_demo.inputs.boxes import Box
from fscil_demo.model.encoders.towers import PATCH, ImageTower
from fscil_demo.recognition.finding.appearance import Appearance
from fscil_demo.recognition.finding.grids import Regions, likeness, parts, pieces
from fscil_demo.recognition.finding.judges import judged

_LEAST_LIKENESS = 0.27  # of a patch that may belong to a taught thing
_NOT_BACKDROP = 0.6  # a patch this like a class is never backdrop: that thing was in another's photo
_CUT_COST = 0.22
_MOST_ASPECT = 3
_MOST_PARTS = 16
_SAME_PLACE = 0.45  # of their union, for two proposals to be one


class Clues(NamedTuple):
    """What speaks for a region being one whole taught thing. Each is (regions,)."""

    likeness: Tensor  # to the class that it is most like
    peak: Tensor  # the same, for its best patch
    margin: Tensor  # by how much that beats the backdrop
    rank: Tensor  # that margin, less the best region's
    coverage: Tensor  # how much of that class it shows
    cohesion: Tensor  # how alike its own patches are
    outline: Tensor  # how unlike the patches around it
    part: Tensor  # how much those belong to a taught thing too
    size: Tensor  # the logarithm of its number of patches
    solidity: Tensor
    thinness: Tensor
    cut_off: Tensor


def scene_patches(tower: ImageTower, photo: Image.Image, patches: int) -> Tensor:
    """Return (rows, columns, dim) of about so many patches. The photo's two halves run side by side."""
    if photo.height > photo.width:
        tall, long, short = True, photo.height, photo.width
    else:
        tall, long, short = False, photo.width, photo.height
    across = round(math.sqrt(patches / min(long / short, _MOST_ASPECT)))
    half = round(patches / across / 2)
    rows, columns = (half + 1, across) if tall else (across, half + 1)  # each half sees a little of the other
    shift = (0, half - 1) if tall else (half - 1, 0)
    whole = photo.resize(((columns + shift[0]) * PATCH, (rows + shift[1]) * PATCH), Image.Resampling.BILINEAR)
    tiles = [whole.crop((x * PATCH, y * PATCH, (x + columns) * PATCH, (y + rows) * PATCH)) for x, y in ((0, 0), shift)]
    first, second = tower.look(tiles, rows, columns)[1]
    axis = 0 if tall else 1
    return torch.cat([first.narrow(axis, 0, half), second.narrow(axis, 1, half)], axis)


@dataclass(frozen=True, eq=False)
class Wanted:
    """The classes that a photo is searched for."""

    numbers: tuple[int, ...]  # their places among the findable classes
    classes: Sequence[Appearance]

    @cached_property
    def backdrop(self) -> Tensor:
        """(patches, dim): what was around them when they were taught."""
        around, things = (torch.cat([getattr(one, bank) for one in self.classes]) for bank in ("backdrop", "bank"))
        return around[likeness(around, things) < _NOT_BACKDROP]

    def match(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Return each of (..., dim) patches' (classes, ...) likeness, and the (...) likeness that this must beat."""
        own = torch.stack([likeness(patches, one.bank) for one in self.classes])
        return own, likeness(patches, self.backdrop).clamp_min(_LEAST_LIKENESS)


@dataclass(frozen=True, eq=False)
class Search:
    """A scene's (rows, columns, dim) patches, against the classes that it may show."""

    patches: Tensor
    wanted: Wanted

    @cached_property
    def _match(self) -> tuple[Tensor, Tensor]:
        own, rival = self.wanted.match(self.patches)
        return own, own.amax(0) - rival

    @cached_property
    def regions(self) -> Regions:
        """The connected patches that are more like a class than like the backdrop, their cores and their pieces."""
        own, margin = self._match
        found = sorted(parts(margin > 0, 2), key=lambda mask: -float(margin[mask].max()))[:_MOST_PARTS]
        cores = [core for mask in found for core in parts(mask & (margin > 0.4 * margin[mask].max()), 2)]
        winners = F.avg_pool2d(own * (margin > 0), 3, 1, 1).argmax(0)
        by_class = [mask for number in range(len(own)) for mask in parts((winners == number) & (margin > 0.05), 4)]
        cut = [piece for mask in found + cores for piece in pieces(mask, self.patches, _CUT_COST, least=4, depth=3)]
        return Regions.of(found + cores + by_class + cut)

    @cached_property
    def clues(self) -> Clues:
        """What speaks for each region. There must be one."""
        regions, flat, (own, margin) = self.regions, self.patches.flatten(0, 1), self._match
        best, which = (regions.shares @ own.flatten(1).T).max(1)
        margins, coverage = regions.mean(margin), torch.empty_like(best)
        for row, number in enumerate(which.tolist()):
            near = self.wanted.classes[number].near[:, :16]
            coverage[row] = (near @ flat[regions.shares[row] > 0].T).amax(2).mean(1).max()
        sides = (regions.corners[:, 2:] - regions.corners[:, :2]) * torch.tensor(margin.shape[::-1])
        return Clues(
            likeness=best,
            peak=(regions.masks * own.amax(0)).amax((1, 2)),
            margin=margins,
            rank=margins - margins.max(),
            coverage=coverage,
            cohesion=(regions.shares @ flat).norm(dim=1),
            outline=regions.outline(self.patches),
            part=regions.beside(margin.clamp_min(0)) / margins.clamp_min(0.02),
            size=regions.masks.sum((1, 2)).log(),
            solidity=regions.solidity,
            thinness=(sides[:, 0] / sides[:, 1]).log().abs(),
            cut_off=regions.cut_off,
        )

    def proposals(self, most: int, least_chance: float) -> list[tuple[Box, float]]:
        """Return the boxes that are worth a close look, each with its logit, the likeliest first."""
        if not self.regions.boxes:
            return []
        logits = judged("propose", self.clues).tolist()
        chosen: list[tuple[Box, float]] = []
        for box, logit in sorted(zip(self.regions.boxes, logits, strict=True), key=lambda pair: -pair[1]):
            covered = sum(math.exp(min(0, other) * 0.5) * box.common(them) for them, other in chosen) / box.area
            if logit - 2 * min(1, covered) > math.log(least_chance) and all(
                box.iou(b) < _SAME_PLACE for b, _ in chosen
            ):
                chosen.append((box, logit))
        return chosen[:most]
