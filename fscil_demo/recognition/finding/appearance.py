"""What finding keeps of a class: a few views of it, in a fixed number of patches however many photos it has."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.inputs.boxes import Box
from fscil_demo.recognition.finding.cut_outs import MARGIN, CutOut
from fscil_demo.recognition.finding.grids import inside, likeness, representatives

# Each tensor has a row for each view: "photo" is its place in the class, "feature", "centre" and "colours" are its
# cut-out's, and the three banks are (views, patches, dim) in int8, with the most telling patches first.
Views = Mapping[str, Tensor]

MOST_VIEWS = 8
# The thing from close by, the thing as it is in the whole photo, and the rest of that photo.
_BANKS = {"near": (64, 192), "far": (16, 48), "backdrop": (48, 96)}  # the most patches of a view, and of a class
_OTHERS = ("photo", "feature", "centre", "colours")
_USUAL_TIGHTNESS = 0.7  # assumed of a class with one view


def view_of(cut: CutOut, box: Box, patches: Tensor) -> Views:
    """Return one view, from the cut-out of a box and the whole photo's (rows, columns, dim) patches."""
    within, rest = patches[inside(box, patches.shape)], patches[~inside(box.widened(MARGIN), patches.shape)]
    unlike = likeness(within, cut.patches[cut.own]) - likeness(within, rest)
    sources = {"near": cut.patches[cut.own], "far": within[unlike >= (unlike.min() + unlike.max()) / 2 - 1e-6]}
    view = {"photo": torch.tensor(0), "feature": cut.feature, "centre": cut.centre, "colours": cut.colours}
    sources["backdrop"] = rest if len(rest) else 0 * within[:1]
    view |= {name: to_int8(rows[representatives(rows, _BANKS[name][0])]) for name, rows in sources.items()}
    return {name: tensor[None].clone() for name, tensor in view.items()}


def to_int8(vectors: Tensor) -> Tensor:
    """Return (..., dim) vectors in a quarter of the room. Only their directions are kept."""
    return (127 * vectors / vectors.abs().amax(-1, keepdim=True).clamp_min(1e-6)).round().to(torch.int8)


def from_int8(vectors: Tensor) -> Tensor:
    """Return them as unit vectors."""
    return F.normalize(vectors.float(), dim=-1)


def joined(groups: Sequence[tuple[int, Views]]) -> Views:
    """Return the views of several groups of photos, each given with its first photo's place in the class.

    Of too many, the newest stays, so that a correction holds, and the ones that stand best for the rest.
    """
    shifted = [{**views, "photo": views["photo"] + first} for first, views in groups if views]
    if not shifted:
        return {}
    every = {name: torch.cat([views[name] for views in shifted]) for name in _OTHERS}
    kept = list(range(len(every["photo"])))
    if len(kept) > MOST_VIEWS:
        kept = sorted({*representatives(every["feature"], MOST_VIEWS - 1), kept[-1]})
    for name, (_, most) in _BANKS.items():
        patches = min(most // len(kept), *(views[name].shape[1] for views in shifted))
        every[name] = torch.cat([views[name][:, :patches] for views in shifted])
    return {name: tensor[kept] for name, tensor in every.items()}


def of_photos(views: Views, kept: Sequence[int]) -> Views:
    """Return only the views of the photos at these places, numbered as they will be."""
    rows = [row for row, photo in enumerate(views["photo"].tolist()) if photo in kept] if views else []
    if not rows:
        return {}
    places = torch.tensor([kept.index(photo) for photo in views["photo"][rows].tolist()])
    return {name: tensor[rows] for name, tensor in views.items()} | {"photo": places}


def are_sound(views: Views, photos: int) -> bool:
    """Say whether tensors that came from a file are views of a class with so many photos."""
    if views.keys() != {*_BANKS, *_OTHERS} or views["photo"].ndim != 1 or views["photo"].dtype != torch.long:
        return not views
    number, dim = len(views["photo"]), max(1, views["feature"][:1].numel())
    shapes = {"feature": (number, dim), "centre": (number, dim), "colours": (number, *CutOut.COLOURS)}
    shapes |= {
        name: (number, min(max(1, views[name][:1].numel() // dim), most), dim) for name, (most, _) in _BANKS.items()
    }
    return (
        0 < number <= MOST_VIEWS
        and all(0 <= photo < photos for photo in views["photo"].tolist())
        and all(views[name].shape == shape and views[name].isfinite().all() for name, shape in shapes.items())
        and all(views[name].dtype == (torch.int8 if name in _BANKS else torch.float32) for name in shapes)
    )


class Appearance:
    """A class's views, unpacked for comparing. Only the few classes that a photo may show are unpacked."""

    def __init__(self, views: Views) -> None:
        self._views = views
        self.features, self.centres, self.colours = views["feature"], views["centre"], views["colours"]

    @cached_property
    def near(self) -> Tensor:
        """(views, patches, dim): the thing, from close by."""
        return from_int8(self._views["near"])

    @cached_property
    def backdrop(self) -> Tensor:
        """(patches, dim): what was around it."""
        return from_int8(self._views["backdrop"]).flatten(0, 1)

    @cached_property
    def bank(self) -> Tensor:
        """(patches, dim): the thing, from near and far."""
        return torch.cat([self.near.flatten(0, 1), from_int8(self._views["far"]).flatten(0, 1)])

    @cached_property
    def details(self) -> Tensor:
        """(views, patches, dim): each view's patches without what they have in common."""
        return F.normalize(self.near - self.centres[:, None], dim=-1)

    @cached_property
    def tightness(self) -> tuple[float, float]:
        """How alike each view and its nearest other are: in their features, and in their details."""
        if (views := len(self.features)) == 1:
            return _USUAL_TIGHTNESS, _USUAL_TIGHTNESS - 0.2
        details = self.details.flatten(0, 1)
        agreement = (details @ details.T).view(views, -1, views, self.details.shape[1]).amax(3).mean(1)
        first, second = (
            each.fill_diagonal_(-1).amax(1).mean().item() for each in (self.features @ self.features.T, agreement)
        )
        return first, second
