"""Which taught thing a cut-out shows, if any, and where exactly."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.inputs.boxes import Box
from fscil_demo.recognition.finding.appearance import Appearance
from fscil_demo.recognition.finding.cut_outs import CutOut
from fscil_demo.recognition.finding.grids import box_of, likeness, parts, scaled
from fscil_demo.recognition.finding.judges import judged

_LEADS = ("feature", "details", "colour")  # the clues that are also set against the best other class's
_MANY_RIVALS = 5
_SHARP_SIDE = 200
_FAR_AHEAD = 0.15  # with no other class near, a lead says no more


class Clues(NamedTuple):
    """What speaks for a cut-out showing a class. Each is (cut-outs, classes)."""

    feature: Tensor  # the cosine of its feature with the nearest view's
    kind: Tensor  # the same, of their mean patches
    patches: Tensor  # how well its patches are matched in the class's bank
    details: Tensor  # the same without their mean, which tells look-alikes apart
    coverage: Tensor  # how well it matches the details of the best view
    colour: Tensor
    balanced_colour: Tensor
    backdrop: Tensor  # how well its patches are matched by what was around the class
    tight_feature: Tensor  # how alike the class's own views are
    tight_details: Tensor
    views: Tensor  # the logarithm of their number
    contrast: Tensor  # how far it stands out from its margin
    pixels: Tensor  # the logarithm of its side; a small cut-out is blurred
    proposal: Tensor  # the logit by which it was proposed
    rivals: Tensor  # the logarithm of the number of classes; a lead over none says nothing


def clues_of(cuts: Sequence[CutOut], proposals: Sequence[float], classes: Sequence[Appearance]) -> Clues:
    """Compare each cut-out with each class."""
    rivals = math.log(min(len(classes), _MANY_RIVALS))
    rows = [
        [[*_compared(cut, one), logit, rivals] for one in classes] for cut, logit in zip(cuts, proposals, strict=True)
    ]
    return Clues(*torch.tensor(rows).unbind(2))


def with_leads(clues: Clues) -> list[Tensor]:
    """Return the clues, each class's leads over the best other class, and how far it is from its best cut-out."""
    leads = []
    for values in (getattr(clues, name) for name in _LEADS):
        first, second = F.pad(values, (0, 1), value=-1).topk(2).values.T[:, :, None]
        leads.append((values - torch.where(values == first, second, first)).clamp(max=_FAR_AHEAD))
    return [*clues, *leads, clues.details - clues.details.amax(0)]


def chances(clues: Clues) -> Tensor:
    """Return (cut-outs, classes): the probability of each class. What is left of 1 is for none of them."""
    return F.pad(judged("name", with_leads(clues)), (0, 1)).softmax(1)[:, :-1]


def heat(patches: Tensor, thing: Appearance, backdrop: Tensor) -> Tensor:
    """Return (rows, columns), from 0 to 1: how much more each patch is like the class than like the backdrop."""
    own = likeness(patches, thing.bank)
    margin = own - torch.maximum(likeness(patches, backdrop), own.min())
    return (margin / margin.max().clamp_min(0.35)).clamp_min(0)


def tightened(cut: CutOut, values: Tensor, box: Box, share: float) -> Box:
    """Return the box around the main part of a cut-out in which its (side, side) values are high."""
    fine = scaled(values, [3 * side for side in values.shape])
    weights = scaled(cut.weights, fine.shape)
    found = parts(fine > share * fine.max(), 18)
    return box_of(max(found, key=lambda mask: float(weights[mask].sum()))).within(cut.frame) if found else box


def _compared(cut: CutOut, one: Appearance) -> list[float]:
    """Return the first of the clues, in their order."""
    own, weights = cut.patches[cut.own], F.normalize(cut.weights[cut.own], p=1, dim=0)
    details = one.details @ cut.details.T  # (views, their patches, its patches)
    clues = (
        (one.features @ cut.feature).max(),
        F.cosine_similarity(one.centres, cut.centre[None]).max(),
        (own @ one.bank.T).amax(1) @ weights,
        (details.amax((0, 1)) @ weights + (details.amax(1) @ weights).max()) / 2,
        details.amax(2).mean(1).max(),
        *(one.colours * cut.colours).sum(2).amax(0),
        (own @ one.backdrop.T).amax(1) @ weights,
        *one.tightness,
        math.log(len(one.features)),
        (cut.contrast * cut.weights).sum(),
        math.log(min(cut.picture.width * cut.picture.height, _SHARP_SIDE**2)) / 2,
    )
    return [*map(float, clues)]
