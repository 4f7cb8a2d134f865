"""Following taught things from one webcam frame to the next."""

from dataclasses import dataclass, field

import torch
from PIL import Image
from torch import Tensor

from fscil_demo.inputs.boxes import Box
from fscil_demo.recognition.finding.finder import MOST_LOOKS, Find, Finder, contradicts
from fscil_demo.recognition.finding.grids import inside

PATCHES = 400  # of a frame
_LEAST_CHANCE = 0.08  # of a proposal
_LOOKS = 2  # close looks in one frame, which run side by side
_RESTING = 5  # frames for which a sure answer is not checked again
_SAME_PLACE = 0.45  # of their union
_SHOWN_FROM, _SHOWN_DOWN_TO = 0.55, 0.3
_SURE = 0.7
_NEWS = 0.5  # the weight of the latest look
_TO_REPLACE = 1.3  # how many times likelier another name or box must be
_MOST_MISSES = 1
_MATCH, _LEAD = 0.55, 0.05  # a patch is the same as before with this cosine, and this much more than with the rest
_CHANGED, _LOST = 0.6, 0.2  # the share of a thing that must be seen again


@dataclass(eq=False)
class _Track:
    box: Box
    logit: float  # of its latest proposal
    patches: Tensor  # (rows, columns, dim): the last frame that it was seen in
    chances: dict[str, float] = field(default_factory=dict)
    label: str | None = None  # while it is shown
    unchecked: int = 0  # frames since its last close look
    misses: int = 0

    @property
    def confidence(self) -> float:
        return self.chances[self.label] if self.label else max(self.chances.values(), default=0)

    @property
    def urgency(self) -> float:
        """Above 0 if it is due for a close look. What is new comes first, and what was refused comes last."""
        if not self.chances:
            return 2 * _RESTING + self.logit
        return (self.unchecked - _RESTING * (self.confidence > _SURE if self.label else 2)) * (not self.misses)


class Tracker:
    """Boxes move with their patches in every frame. Names are checked in turn, and change only on good evidence."""

    def __init__(self, finder: Finder) -> None:
        self.finder, self._tracks = finder, list[_Track]()

    def follow(self, frame: Image.Image) -> list[Find]:
        """Return the things in the next frame, the surest first."""
        search = self.finder.search(frame, PATCHES)
        proposals = search.proposals(MOST_LOOKS, _LEAST_CHANCE)
        for track in self._tracks:
            _move(track, search.patches)
        self._tracks = [
            track
            for track in self._tracks
            if track.misses <= _MOST_MISSES * bool(track.label) and (track.label or _proposal_at(track.box, proposals))
        ]
        taken = [(track.box, track.logit) for track in self._tracks if not track.misses]
        self._tracks += [_Track(box, logit, search.patches) for box, logit in proposals if not _proposal_at(box, taken)]
        due = sorted((track for track in self._tracks if track.urgency > 0), key=lambda track: -track.urgency)[:_LOOKS]
        places = [_proposal_at(track.box, proposals) or (track.box, track.logit) for track in due]
        for track, (_, logit), find in zip(due, places, self.finder.look(frame, search, places), strict=True):
            track.logit = logit
            self._learn(track, find)
        finds = [_shown(track, track.label) for track in self._tracks if track.label]
        return sorted(finds, key=lambda find: -find.confidence)

    def _learn(self, track: _Track, find: Find) -> None:
        news, names = _NEWS if track.chances else 1, find.chances | track.chances
        track.chances = {n: news * find.chances.get(n, 0) + (1 - news) * track.chances.get(n, 0) for n in names}
        if track.label:
            track.box = Box(*(news * new + (1 - news) * old for new, old in zip(find.box, track.box, strict=True)))
        track.unchecked, best = 0, Find(find.box, track.chances)
        if best.known < (_SHOWN_DOWN_TO if track.label else _SHOWN_FROM):
            track.label = None
        elif track.label:
            track.label = best.label if best.confidence > _TO_REPLACE * track.confidence else track.label
        else:
            rivals = [other for other in self._tracks if other.label and contradicts(_shown(other, other.label), best)]
            if all(best.confidence > _TO_REPLACE * other.confidence or other.misses for other in rivals):
                track.label, track.box = best.label, find.box
                for other in rivals:
                    other.label = None


def _move(track: _Track, patches: Tensor) -> None:
    """Shift the box by as much as the middle of its own patches has shifted."""
    track.unchecked += 1
    within = inside(track.box.widened(0.05), track.patches.shape)
    own, rest = track.patches[within], torch.cat([track.patches[~within], 0 * track.patches[0, :1]])
    (before, mass), (after, found) = (_middle(each, own, rest) for each in (track.patches, patches))
    if found < _LOST * mass:
        track.misses += 1
        return
    track.unchecked += _RESTING * (found < _CHANGED * mass)
    moved = Box(*(side + shift for side, shift in zip(track.box, (after - before).tolist() * 2, strict=True))).widened(
        0
    )
    track.box, track.patches, track.misses = (track.box, patches, 2) if moved.is_empty else (moved, patches, 0)


def _middle(patches: Tensor, own: Tensor, rest: Tensor) -> tuple[Tensor, float]:
    """Return where the patches are that match the thing's and not the rest's, as x and y, and their number."""
    alike, rival = ((patches @ each.T).amax(2) for each in (own, rest))
    weights = ((alike - rival - _LEAD) / 0.1).clamp(0, 1) * (alike > _MATCH) + 1e-6
    middles = [(weights.sum(axis) @ (torch.arange(size) + 0.5) / size) for axis, size in enumerate(weights.shape[::-1])]
    return torch.stack(middles) / weights.sum(), float(weights.sum())


def _proposal_at(box: Box, proposals: list[tuple[Box, float]]) -> tuple[Box, float] | None:
    return max((one for one in proposals if one[0].iou(box) > _SAME_PLACE), key=lambda one: one[1], default=None)


def _shown(track: _Track, label: str) -> Find:
    """The name that is shown stays on top."""
    chances = {name: min(chance, 0.999 * track.confidence) for name, chance in track.chances.items()}
    return Find(track.box, chances | {label: track.confidence})
