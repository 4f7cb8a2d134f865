"""Which part of a photo is the thing that is being taught, when nobody says."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.inputs.boxes import WHOLE, Box
from fscil_demo.recognition.finding.appearance import Appearance, Views
from fscil_demo.recognition.finding.grids import Regions, inside, likeness, parts, pieces, rim_of
from fscil_demo.recognition.finding.judges import judged

_SAME_ROOM = 0.8  # two photos of one room, from one place, have this cosine in half of their patches
_PLAIN = 0.55  # the salience up to which a patch of the rim is surely not the thing
_LEAST_CONTRAST, _LEAST_RECURRENCE = 0.5, 0.3
_CUT_COST = 0.2
_FAINT = 0.3  # a region with less contrast is not considered
_STILL, _MOVED, _SAME_THING = 0.12, 0.33, 0.5
_KNOWN_WEIGHT = 25


class Clues(NamedTuple):
    """What speaks for a region being the thing. Each is (regions,)."""

    contrast: Tensor  # how unlike the photo's rim it is
    salience: Tensor
    outline: Tensor  # how unlike the patches around it
    part: Tensor  # how much those patches stand out and come again too, as the rest of a thing does
    share: Tensor  # of all that stands out and comes again, the logarithm of how much is in it
    size: Tensor  # the logarithm of its share of the photo
    off_centre: Tensor
    cut_off: Tensor  # how many sides of the photo it reaches
    solidity: Tensor  # its share of its box
    recurrence: Tensor  # how well the class's other photos match it, on average
    worst_recurrence: Tensor
    partner: Tensor  # the same for the region as a whole, not patch by patch
    motion: Tensor  # in a room that stays the same, how much has changed in its place
    relative_motion: Tensor  # the same, as a share of the most in the photo
    moved_along: Tensor  # how well what changed in the other photos matches it


@dataclass(frozen=True, eq=False)
class Survey:
    """A photo's (side, side, dim) patches, beside those of some other photos of its class."""

    patches: Tensor
    feature: Tensor  # (dim,): the same encoder's, for the whole photo
    others: Sequence[Tensor]

    @cached_property
    def contrast(self) -> Tensor:
        """(side, side): how unlike the rim each patch is, or that part of it which the thing does not reach into."""
        rim = rim_of(self.patches.shape)
        plain = rim & (self.salience <= max(self.salience[rim].median().item(), _PLAIN))
        return (1 - likeness(self.patches, self.patches[plain], skip=1)).clamp_min(0)

    @cached_property
    def salience(self) -> Tensor:
        """(side, side), from 0 to 1: how much each patch is what the photo is of. A held thing outdoes a face."""
        cosines = F.avg_pool2d((self.patches @ self.feature)[None], 3, 1, 1, count_include_pad=False)[0]
        return (cosines - cosines.min()) / (cosines.max() - cosines.min()).clamp_min(1e-6)

    @cached_property
    def _cosines(self) -> Tensor:
        """(others, patches, their patches)."""
        flat = self.patches.flatten(0, 1)
        return torch.stack([flat @ other.flatten(0, 1).T for other in self.others or [self.patches]])

    @cached_property
    def _in_place(self) -> tuple[Tensor, Tensor]:
        """(others, patches): the best cosine at or beside the same place, for this photo's patches and for theirs."""
        places = torch.ones_like(self.contrast).nonzero().float()
        near = self._cosines * (torch.cdist(places, places, torch.inf) <= 1)
        return near.amax(2), near.amax(1)

    @cached_property
    def motion(self) -> Tensor:
        """(side, side): how much each patch differs from its place in the others; 0 unless a thing moves in a room."""
        here = self._in_place[0]
        motion = (1 - (here.amax(0) + here.mean(0)) / 2).clamp_min(0).view_as(self.contrast)
        same_room = bool(self.others) and bool(here.amax(0).median() > _SAME_ROOM)
        return motion * (same_room and bool(motion[self.contrast > _FAINT].gt(_MOVED).sum() >= 4))

    @cached_property
    def recurrence(self) -> Tensor:
        """(others, side, side): each patch's best cosine in each other photo. Alone, a photo matches itself."""
        return self._cosines.amax(2).clamp_min(0).unflatten(1, self.contrast.shape)

    @cached_property
    def regions(self) -> Regions:
        """Those that stand out from the rim, come again or have moved, and their pieces."""
        again, salient = self.contrast * self.recurrence.mean(0) ** 2, self.contrast * self.salience
        levels = ((self.contrast, 0.45, 0.7), (again, 0.35, 0.6), (salient, 0.3, 0.5), (self.motion, 0.5))
        found = [
            mask for values, *shares in levels for share in shares for mask in parts(values > share * values.max(), 3)
        ]
        found += [piece for mask in found for piece in pieces(mask, self.patches, _CUT_COST, least=4, depth=2)]
        return Regions.of([mask for mask in found if self.contrast[mask].mean() > _FAINT])

    @cached_property
    def clues(self) -> Clues:
        """What speaks for each region. There must be one."""
        regions, motion = self.regions, self.regions.mean(self.motion)
        value = self.contrast * (self.salience + 0.3) * self.recurrence.mean(0) * (self.motion + 0.1)
        value = (value + 1e-6) / (value.max() + 1e-6)
        recurrence = regions.shares @ self.recurrence.flatten(1).T
        moved = (self._cosines * (self._in_place[1] < _SAME_ROOM)[:, None]).amax(2).mean(0)
        means = F.normalize(regions.shares @ self.patches.flatten(0, 1))
        blocks = [F.avg_pool2d(other.permute(2, 0, 1), 3, 1).flatten(1) for other in self.others or [self.patches]]
        return Clues(
            contrast=regions.mean(self.contrast),
            salience=regions.mean(self.salience),
            outline=regions.outline(self.patches),
            part=regions.beside(value) / regions.mean(value).clamp_min(0.01),
            share=((regions.masks * value.square()).sum((1, 2)) / value.square().sum() + 0.01).log(),
            size=regions.masks.mean((1, 2)).log(),
            off_centre=(regions.corners[:, :2] + regions.corners[:, 2:] - 1).square().sum(1),
            cut_off=regions.cut_off,
            solidity=regions.solidity,
            recurrence=recurrence.mean(1),
            worst_recurrence=recurrence.amin(1),
            partner=(means @ F.normalize(torch.stack(blocks))).amax(2).amin(0),
            motion=motion,
            relative_motion=motion / self.motion.max().clamp_min(0.3) + 0.5 * (not self.motion.any()),
            moved_along=regions.mean(moved) * self.motion.any(),
        )

    def moves(self, box: Box) -> bool:
        """Say whether the other photos show the same room, with what is in this box moved or turned."""
        within = inside(box, self.motion.shape)
        return bool(self.motion[within].mean() > _STILL and self.recurrence.mean(0)[within].mean() > _SAME_THING)

    def guess(self, known: Views | None = None) -> Box:
        """Return the thing's box, or the whole photo if nothing stands out, as in a texture.

        Args:
            known: the views that the class already has.
        """
        if not self.regions.boxes:
            return WHOLE
        clues, logits = self.clues, judged("locate", self.clues)
        if known:
            thing = Appearance(known)
            lead = likeness(self.patches, thing.bank) - likeness(self.patches, thing.backdrop)
            logits = logits + _KNOWN_WEIGHT * self.regions.mean(lead.clamp(max=0.2))
        best = int(logits.argmax())
        box = self.regions.boxes[best]
        return box if clues.contrast[best] > _LEAST_CONTRAST and clues.recurrence[best] > _LEAST_RECURRENCE else WHOLE
