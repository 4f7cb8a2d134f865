"""One answer from two sources: the method's for the whole photo, and what finding sees within it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image

from fscil_demo.inputs.boxes import WHOLE, Box
from fscil_demo.model.method import Glimpse
from fscil_demo.recognition.finding.cut_outs import SMALLEST_SCENE, CutOut, picture_of
from fscil_demo.recognition.finding.finder import LARGE, Find, Finder, covers, found
from fscil_demo.recognition.finding.grids import likeness, rim_of
from fscil_demo.recognition.prediction import Detection, Prediction
from fscil_demo.recognition.scorer import Scorer

_HINT = 0.48  # from which a photo of a base class is worth a search
_OF_THE_THING, _LEAD = 0.6, 0.2  # a patch's likeness to a class, and its lead over that class's backdrop
_FILLED, _PORTRAIT = 0.25, 0.7  # a photo of a thing has this share of such patches, and this cosine with its cut-out
_ONE_OBJECT = 0.52  # views whose details agree this well show one object
_SOME_SUPPORT = 0.25  # the chance that is enough for a kind
_SURE = 0.9
_TWINS = 0.85  # two classes with views this alike are one thing in two states
_SAME_ROOM = 0.7  # the likeness of a photo's rim to a class's backdrop
_FILLS = 0.6  # a thing with this share of the photo is the whole photo


@dataclass(frozen=True, eq=False)
class Inquiry:
    """One photo and its answer as a whole. The search within it runs only if it is needed, and then once."""

    scorer: Scorer
    whole: Prediction
    photo: Image.Image  # as the encoders saw it
    glimpse: Glimpse | None
    scene: Callable[[], Image.Image]  # reads the photo at the size for a search
    searched: list[Find] | None = None  # the search's looks, if it has run elsewhere

    def given(self, looks: list[Find]) -> "Inquiry":
        """Return this inquiry with its search done."""
        return replace(self, searched=looks)

    @cached_property
    def _looks(self) -> list[Find]:
        if self.searched is not None:
            return self.searched
        return finder.looks(self.scene()) if (finder := self._finder) else []

    @cached_property
    def finds(self) -> list[Find]:
        """The taught things in the photo, the surest first."""
        return found(self._looks)

    @cached_property
    def prediction(self) -> Prediction:
        """The whole photo's answer, unless finding knows better."""
        finder, label = self._finder, self.whole.label
        if finder is None:
            return self.whole
        if label not in self.scorer.taught_names:
            return self._overruled(finder) if self._is_worth_a_search(finder) else self.whole
        return self._checked(finder, label) if label in finder.names else self.whole

    def _overruled(self, finder: Finder) -> Prediction:
        """The whole photo was taken for a base class or for nothing. Where one thing fills it, that is hard to beat."""
        whole = self.whole
        for find in self.finds:
            had_its_say = whole.label or finder.is_large(find.label) or whole.nearest != find.label
            plausible = find.box.area < LARGE or not had_its_say or find.confidence > _SURE
            if plausible and not (whole.label and self._named_alone(find) == whole.label):
                return self._of(find)
        return whole

    def _named_alone(self, find: Find) -> str | None:
        """The method knows "my mug" from any other cup better than the patches do."""
        features = self.scorer.method.embed([picture_of(self.scene(), find.box)])
        return self.scorer.predict(features)[0].label

    def _checked(self, finder: Finder, label: str) -> Prediction:
        """The whole photo was taken for a class that can be searched for. It may show only that class's room."""
        whole = self.whole
        if self._needs_no_check(finder, label):
            return whole.at(_unless_filling(finder.outline(self._as_cut_out, label)))
        own = max(self._looks, key=lambda look: look.chances.get(label, 0), default=None)
        chance, best = own.chances.get(label, 0) if own else 0, next(iter(self.finds), None)
        if own and chance >= 0.5:
            return (
                self._of(own) if own.box.area < LARGE and not whole.remembered else whole.at(_unless_filling(own.box))
            )
        if (
            whole.remembered
            or label in self.scorer.method.base.manifest.classes
            or (best and are_twins(finder, label, best.label))
        ):
            return whole
        if best:
            return self._of(best)
        loose = self.scorer.is_kind(label) and finder.appearance(label).tightness[1] < _ONE_OBJECT
        return whole if loose and chance > _SOME_SUPPORT else whole.doubted(chance)

    def _needs_no_check(self, finder: Finder, label: str) -> bool:
        """Say whether the photo is plainly of that thing, or the class is a kind, whose next one may look different."""
        photo, thing = self._as_cut_out, finder.appearance(label)
        own, backdrop = (likeness(photo.patches, bank) for bank in (thing.bank, thing.backdrop))
        filled = ((own > _OF_THE_THING) & (own > backdrop + _LEAD)).float().mean() > _FILLED
        if filled and (thing.features @ photo.feature).max() > _PORTRAIT:
            return True
        kind, alone = self.scorer.is_kind(label), len(thing.features) == 1
        if finder.is_large(label):  # its photos were of the thing, so the whole photo's answer has not learned a room
            return kind or thing.tightness[1] < _ONE_OBJECT
        return kind and alone and bool(backdrop[rim_of(backdrop.shape)].mean() < _SAME_ROOM)

    @property
    def places(self) -> list[Prediction]:
        """That answer, and then one for each other taught thing in the photo."""
        main = self.prediction
        # A large find that did not overrule the whole photo's answer is not believed here either.
        finds = [f for f in self.finds if main.box or f.box.area < LARGE or main.label in self.scorer.taught_names]
        if main.label in self.scorer.taught_names and (finder := self._finder):
            same = [find for find in finds if _is_same(finder, main, find)]
            main = main.at(main.box or next((find.box for find in same if find.label == main.label), None))
            finds = [find for find in finds if find not in same[:1]]
        return [main] * bool(main.label or not finds) + [*map(self._of, finds)]

    @property
    def detections(self) -> list[Detection]:
        """Every taught thing in the photo, the surest first."""
        taught = [place for place in self.places if place.label in self.scorer.taught_names]
        things = [Detection(place.nearest, place.confidence, place.box or WHOLE) for place in taught]
        return sorted(things, key=lambda one: -one.confidence)

    @property
    def _finder(self) -> Finder | None:
        return self.scorer.finder if self.glimpse and min(self.photo.size) >= SMALLEST_SCENE else None

    @cached_property
    def _as_cut_out(self) -> CutOut:
        assert self.glimpse
        return CutOut(WHOLE, self.photo, *self.glimpse)

    def _is_worth_a_search(self, finder: Finder) -> bool:
        return not self.whole.label or self.searched is not None or finder.hint(self._as_cut_out.patches) > _HINT

    def _of(self, find: Find) -> Prediction:
        return prediction_of(find, self.whole.names)


def _unless_filling(box: Box) -> Box | None:
    return box if box.area < _FILLS else None


def _is_same(finder: Finder, answer: Prediction, find: Find) -> bool:
    if answer.box:
        return covers(answer.box, find.box)
    return find.label == answer.nearest or find.box.area > _FILLS or are_twins(finder, answer.nearest, find.label)


def prediction_of(find: Find, names: Sequence[str]) -> Prediction:
    """Return the answer for one place in a photo, with a score for each of the names."""
    chances = np.array([find.chances.get(name, 0) for name in names], np.float32)
    return Prediction(names, chances / chances.sum(), find.known, find.box)


def detection_of(find: Find) -> Detection:
    """Return a find as the user gets it."""
    return Detection(find.label, find.confidence, find.box)


def settles(finder: Finder, finds: Sequence[Find], taught: int) -> bool:
    """Say whether the finds are all there is to say, so that the photo need not be judged as a whole too."""
    rivals = ((find.label, name) for find in finds for name, chance in find.chances.items() if chance > 0.01)
    twins = any(first != second and are_twins(finder, first, second) for first, second in rivals)
    clear = all(find.box.area < LARGE or find.confidence > _SURE for find in finds)
    return bool(finds) and len(finder.classes) == taught and clear and not twins


def are_twins(finder: Finder, first: str, second: str) -> bool:
    """Say whether two classes' boxes show the same thing, so that what tells them apart may be anywhere."""
    if first not in finder.names or second not in finder.names:
        return False
    return bool((finder.appearance(first).features @ finder.appearance(second).features.T).max() > _TWINS)
