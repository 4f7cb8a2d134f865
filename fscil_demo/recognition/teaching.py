"""From shots to what a class learns: each photo's box, its feature and a view for finding the thing again."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from PIL import Image
from torch import Tensor

from fscil_demo.inputs.boxes import WHOLE, Box
from fscil_demo.inputs.photos import load_scene
from fscil_demo.model.encoders.towers import BATCH
from fscil_demo.model.method import Method
from fscil_demo.recognition.finding import appearance
from fscil_demo.recognition.finding.appearance import Views, from_int8
from fscil_demo.recognition.finding.cut_outs import SMALLEST_SCENE, CutOut, cut_outs, picture_of
from fscil_demo.recognition.finding.finder import LARGE
from fscil_demo.recognition.finding.locating import Survey
from fscil_demo.recognition.finding.naming import tightened
from fscil_demo.recognition.shots import Shot, Sighting, taught_features

_OTHERS = 3  # photos of its class that a photo is compared with
_MOST_VIEWS = 24  # of one step; a class keeps fewer still
_ABOUT_IT = 0.7  # a photo is of a thing if its feature has this cosine with the thing's cut-out
_COARSE = 0.2  # of the photo: a smaller box is too coarse on the whole photo's patches
_ALL = 0.98  # a box with this share is the whole photo


@dataclass(frozen=True)
class SupportSet:
    """What one session brings to one class."""

    name: str
    features: Tensor  # (photos, dim)
    description: str | None = None
    boxes: tuple[Box, ...] = ()  # none stands for the whole of each photo
    views: Views = field(default_factory=dict)


def support_of(method: Method, name: str, shots: Sequence[Shot], description: str | None = None) -> SupportSet:
    """Return what these shots teach. Those that have been ``sighted`` keep their boxes."""
    shots = sighted(method, shots)
    seen = [shot.sighting for shot in shots if shot.sighting]
    views = appearance.joined([(place, one.view) for place, one in enumerate(seen)])
    return SupportSet(name, taught_features(shots, method), description, tuple(one.box for one in seen), views)


def settled(method: Method, shots: Sequence[Shot], known: Views | None = None) -> list[Shot]:
    """Return the shots ``sighted`` for good, with only the views that their class will keep."""
    seen = [(shot, shot.sighting) for shot in sighted(method, shots, known) if shot.sighting]
    kept = appearance.joined([(place, sighting.view) for place, (_, sighting) in enumerate(seen)])
    return [
        replace(shot, glimpse=None, sighting=replace(sighting, view=appearance.of_photos(kept, [place])))
        for place, (shot, sighting) in enumerate(seen)
    ]


def sighted(method: Method, shots: Sequence[Shot], known: Views | None = None, again: bool = False) -> list[Shot]:
    """Return one class's shots, each with its ``sighting``.

    Args:
        known: the views that the class already has.
        again: look again at those that have one, since other photos have joined them.
    """
    done, places = list(shots), range(len(shots))
    with_view = {*_spread([place for place in places if shots[place].box]), *_spread(places)}
    for boxed in (True, False):  # the boxes that were given show what to look for in the other photos
        due = [p for p in places if bool(shots[p].box) == boxed and (again or not shots[p].sighting)]
        for start in range(0, len(due), BATCH):
            guesses = [_Guess.of(shots, place, known, place in with_view) for place in due[start : start + BATCH]]
            pending = [one for one in guesses if not one.sighting]
            looked = dict(zip((one.place for one in pending), _sightings(method, pending), strict=True))
            for one in guesses:
                done[one.place] = replace(one.shot, sighting=one.sighting or looked[one.place])
        given = [shot.sighting.view for shot in done if shot.box and shot.sighting]
        known = appearance.joined([(0, views) for views in (known or {}, *given)])
    return done


def _spread(places: Sequence[int]) -> Sequence[int]:
    return places[::-1][:: 1 + len(places) // (_MOST_VIEWS + 1)]


def survey_of(shots: Sequence[Shot], place: int) -> Survey | None:
    """Return one shot beside a few that are spread over the rest, unless it has no patches or is a thumbnail."""
    shot = shots[place]
    if shot.glimpse is None or (not shot.box and min(Image.open(io.BytesIO(shot.jpeg)).size) < SMALLEST_SCENE):
        return None
    others = [one.glimpse for one in (*shots[place + 1 :], *shots[:place]) if one.glimpse and one.jpeg != shot.jpeg]
    spread = dict.fromkeys(len(others) * (step + 1) // (_OTHERS + 1) for step in range(_OTHERS) if others)
    return Survey(from_int8(shot.glimpse.patches), shot.glimpse.feature, [from_int8(others[n].patches) for n in spread])


@dataclass(frozen=True)
class _Guess:
    """A shot's box, before any close look at it."""

    place: int
    shot: Shot
    box: Box
    survey: Survey | None
    with_view: bool

    @classmethod
    def of(cls, shots: Sequence[Shot], place: int, known: Views | None, with_view: bool) -> "_Guess":
        shot, survey = shots[place], survey_of(shots, place)
        box = shot.box or (survey.guess(known) if survey else WHOLE)
        return cls(place, shot, WHOLE if box.area > _ALL else box, survey, with_view)

    @cached_property
    def sighting(self) -> Sighting | None:
        """The result, if it needs no close look."""
        if (old := self.shot.sighting) and old.guess == self.box:
            return old
        plain = self.box == WHOLE or (self.survey and self.box.area > LARGE and not self.with_view)
        return Sighting(self.box, self.shot.feature, {}, self.box) if plain else None

    @cached_property
    def scene(self) -> Image.Image:
        return load_scene(self.shot.jpeg)


def _sightings(method: Method, pending: Sequence[_Guess]) -> list[Sighting]:
    boxes, views = [one.box for one in pending], list[Views]([{}] * len(pending))
    apart = list(range(len(pending)))  # those that are learned from their cut-out
    if pending and (tower := method.patch_tower):
        cuts = cut_outs(tower, [(one.scene, one.box) for one in pending])
        for row, (one, cut) in enumerate(zip(pending, cuts, strict=True)):
            if not one.shot.box and one.box.area < _COARSE:
                boxes[row] = tightened(cut, cut.contrast, one.box, 0.55)
        again = [row for row, one in enumerate(pending) if boxes[row].iou(one.box) < 0.7]
        for row, cut in zip(again, cut_outs(tower, [(pending[row].scene, boxes[row]) for row in again]), strict=True):
            cuts[row] = cut
        for row, one in enumerate(pending):
            views[row] = (
                appearance.view_of(cuts[row], boxes[row], one.survey.patches) if one.survey and one.with_view else {}
            )
        apart = [row for row in apart if _is_apart(pending[row], boxes[row], cuts[row])]
    pictures = [picture_of(pending[row].scene, boxes[row]) for row in apart]
    features = dict(zip(apart, method.embed(pictures), strict=True))
    return [
        Sighting(boxes[row], features.get(row, one.shot.feature), views[row], one.box)
        for row, one in enumerate(pending)
    ]


def _is_apart(one: _Guess, box: Box, cut: CutOut) -> bool:
    """Only a given box, or a thing that moves about one room, says that the rest of the photo is beside the point."""
    if one.survey is None or not (one.shot.box or (box.area < LARGE and one.survey.moves(box))):
        return False
    return float(cut.feature @ one.survey.feature) < _ABOUT_IT
