"""Grids of patches: which lie in a box, how like a bank they are, and the regions that a mask of them falls into."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from fscil_demo.inputs.boxes import Box

_NEIGHBOURS = 3
_CUT_REACH, _CUT_SHARPNESS = 2.3, 6.0  # patches this near are joined, the more strongly the more alike they are
_MOST_CUT_PATCHES = 300


@dataclass(frozen=True, eq=False)
class Regions:
    """Some regions of one grid, and their measures. Each measure is (regions,)."""

    boxes: list[Box]
    masks: Tensor  # (regions, rows, columns) of 0 and 1

    @classmethod
    def of(cls, masks: Sequence[Tensor]) -> "Regions":
        """Keep the first of those that have the same box."""
        by_box = {box_of(mask): mask for mask in reversed(masks)}
        return cls([*by_box], torch.stack([*by_box.values()]).float() if masks else torch.empty(0))

    @cached_property
    def corners(self) -> Tensor:
        """(regions, 4): the boxes."""
        return torch.tensor(self.boxes)

    @cached_property
    def shares(self) -> Tensor:
        """(regions, patches): each mask, summing to 1."""
        return F.normalize(self.masks.flatten(1), p=1)

    @cached_property
    def _around(self) -> Tensor:
        """The ring one patch away. The patches next to a thing take after it, whatever they show."""
        return (F.max_pool2d(self.masks, 5, 1, 2) - F.max_pool2d(self.masks, 3, 1, 1)).flatten(1)

    @property
    def solidity(self) -> Tensor:
        """Its share of its box."""
        return self.masks.mean((1, 2)) / (self.corners[:, 2:] - self.corners[:, :2]).prod(1)

    @property
    def cut_off(self) -> Tensor:
        """How many sides of the photo it reaches."""
        return ((self.corners - 0.5).abs() > 0.43).sum(1).float()

    def mean(self, values: Tensor) -> Tensor:
        """Return the mean of (rows, columns) values within it."""
        return self.shares @ values.flatten()

    def beside(self, values: Tensor) -> Tensor:
        """Return the mean of the highest of those values around it."""
        return (values.flatten() * self._around).topk(8).values.mean(1)

    def outline(self, patches: Tensor) -> Tensor:
        """Return how unlike it is to those of the (rows, columns, dim) patches that are around it."""
        flat = patches.flatten(0, 1)
        return 1 - (F.normalize(self.shares @ flat) @ flat.T * self._around).topk(4).values.mean(1)


def inside(box: Box, shape: Sequence[int]) -> Tensor:
    """Return (rows, columns): the patches whose centres are in the box, and at least the one at its middle."""

    def between(low: float, high: float, patches: int) -> Tensor:
        centres = (torch.arange(patches) + 0.5) / patches
        return (centres - (low + high) / 2).abs() <= max((high - low) / 2, 0.5 / patches + 1e-6)

    return between(box.top, box.bottom, shape[0])[:, None] & between(box.left, box.right, shape[1])


def likeness(patches: Tensor, bank: Tensor, skip: int = 0) -> Tensor:
    """Return (...): each of (..., dim) patches' mean cosine with its nearest few in a (rows, dim) bank, or 0.

    Args:
        skip: so many of the very nearest do not count, for patches that may be in the bank themselves.
    """
    if len(bank) <= skip:
        return patches.new_zeros(patches.shape[:-1])
    return (patches @ bank.T).topk(min(_NEIGHBOURS + skip, len(bank))).values[..., skip:].mean(-1)


def rim_of(shape: Sequence[int]) -> Tensor:
    """Return (rows, columns): the outermost patches."""
    return F.pad(torch.zeros(shape[0] - 2, shape[1] - 2, dtype=torch.bool), (1, 1, 1, 1), value=True)


def scaled(grid: Tensor, shape: Sequence[int]) -> Tensor:
    """Return (rows, columns) values on a grid of another shape."""
    return F.interpolate(grid[None, None], tuple(shape), mode="bilinear")[0, 0]


def parts(mask: Tensor, least: int = 1) -> list[Tensor]:
    """Return the mask's connected parts of at least so many patches."""
    labels, found = ndimage.label(mask.numpy())
    sizes = np.bincount(labels.ravel())
    return [torch.from_numpy(labels == label) for label in range(1, found + 1) if sizes[label] >= least]


def box_of(mask: Tensor) -> Box:
    """Return the box around a mask."""
    (top, left), (bottom, right) = (each.tolist() for each in mask.nonzero().aminmax(dim=0))
    rows, columns = mask.shape
    return Box(left / columns, top / rows, (right + 1) / columns, (bottom + 1) / rows)


def pieces(mask: Tensor, patches: Tensor, most_cost: float, least: int, depth: int) -> Iterator[Tensor]:
    """Yield the pieces that a region falls into by normalised cuts, and then theirs: things that touch come apart."""
    places = mask.nonzero()
    if not depth or not 2 * least <= len(places) <= _MOST_CUT_PATCHES:
        return
    own = patches[mask]
    edges = torch.exp(_CUT_SHARPNESS * (own @ own.T - 1)) * (torch.cdist(places.float(), places.float()) <= _CUT_REACH)
    degrees = edges.fill_diagonal_(0).sum(1) + 1e-6
    scale = degrees.rsqrt()
    order = (torch.linalg.eigh(scale[:, None] * edges * scale).eigenvectors[:, -2] * scale).argsort()
    volume = degrees[order].cumsum(0)
    cut = volume - 2 * edges[order][:, order].tril().sum(1).cumsum(0)
    cost, first = (cut / volume + cut / (volume[-1] - volume + 1e-6))[least - 1 : -least].min(0)
    if cost < most_cost:
        for chosen in order.tensor_split([int(first) + least]):
            half = torch.zeros_like(mask)
            half[*places[chosen].T] = True
            for piece in parts(half, least):
                yield piece
                yield from pieces(piece, patches, most_cost, least, depth - 1)


def representatives(vectors: Tensor, number: int) -> list[int]:
    """Return so many of the (rows, dim) unit vectors, such that each first few stand best for all. They may repeat."""
    cosines = (vectors @ vectors.T).numpy()
    covered, chosen = np.full(len(cosines), -1.0, np.float32), list[int]()
    for _ in range(min(number, len(cosines))):
        gains = np.maximum(cosines, covered).sum(1)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, cosines[chosen[-1]])
    return [chosen[place % len(chosen)] for place in range(number)]
