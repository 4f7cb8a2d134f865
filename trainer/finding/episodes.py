"""Teaching and searching annotated sets as the app does, to see which clues were right."""

import functools
import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from PIL import Image, ImageChops, ImageOps, ImageStat
from torch import Tensor

from fscil_demo.inputs.boxes import WHOLE, Box
from fscil_demo.inputs.files import File
from fscil_demo.inputs.photos import load_scene
from fscil_demo.model.method import Method, TaughtClass
from fscil_demo.recognition.finding import finder, naming, tracking
from fscil_demo.recognition.finding.cut_outs import crop, cut_outs
from fscil_demo.recognition.finding.proposals import Search, scene_patches
from fscil_demo.recognition.shots import Embedder, Shot
from fscil_demo.recognition.teaching import support_of, survey_of
from trainer.finding.fit import Choice
from trainer.finding.scenes import Scene, draw

_DRAWS = ((3, True), (3, False), (1, True), (3, False))  # photos of each class, and whether their boxes are given
_MORE_REAL_DRAWS = (
    (6, True),
    (3, True),
    (3, False),
    (2, True),
    (3, False),
    (5, False),
    (0, True),
)  # 0 stands for a burst of one photo
_KINDS = 90
_REAL_TRIES, _PASTED_TRIES = 14, 5  # photos of a set in each draw
_SMALL = 0.015  # of the photo
_RECOLOURED, _OTHER = 36, " in another colour"  # of 255
_TO_SHRINK = 0.06  # of the photo: a thing must be this large to be made smaller


@dataclass(frozen=True)
class Source:
    """One annotated set."""

    scenes: Sequence[Scene]
    real: bool  # or else pasted together
    alike: bool  # its classes cannot be told apart unless all are taught, so none is taught alone

    @property
    def weight(self) -> float:
        """How much one of its photos counts."""
        return 2 if self.real else 1


@dataclass(frozen=True)
class Trial:
    """One photo, searched for some taught classes."""

    photo: Image.Image
    things: Sequence[tuple[str, Box]]
    search: Search
    names: list[str]  # of the classes that it is searched for
    weight: float


class Episodes:
    """Each kind of choice depends on the judges before it, so they are asked for in order."""

    def __init__(self, method: Method, sources: Sequence[Source], strangers: Sequence[File]) -> None:
        assert method.patch_tower
        self._method, self._tower, self._sources, self._strangers = method, method.patch_tower, sources, strangers
        self._rng = random.Random(0)
        self._shot = functools.cache(lambda scene: next(Embedder(method).shots([scene.file])))

    def locating(self) -> Iterator[Choice]:
        """Yield for each teaching photo its regions, the nearer to the true box the more right."""
        for source in self._sources:
            for seed, number in enumerate((3, 3, 3, 2, 1) if source.real else (3, 2, 1)):
                for name, scenes in draw(source.scenes, number, seed)[0].items():
                    shots, boxes = [*map(self._shot, scenes)], [scene.box_of(name) for scene in scenes]
                    yield from _located(shots, boxes, source.weight)
                    if source.real and seed < 2:
                        yield from _located(*self._burst(scenes[0], boxes[0]), source.weight / 2)

    def _burst(self, scene: Scene, box: Box) -> tuple[list[Shot], list[Box]]:
        """Return three shots of one photo, as from a camera in an unsteady hand, and the box in each."""
        shake, photo = self._rng.uniform(0.05, 0.25), load_scene(scene.file)
        corners = [(self._rng.uniform(0, shake), self._rng.uniform(0, shake)) for _ in range(3)]
        frames = [Box(left, top, left + 1 - shake, top + 1 - shake) for left, top in corners]
        shots = Embedder(self._method).shots([crop(photo, frame) for frame in frames])
        return [*shots], [box.seen_from(frame).widened(0) for frame in frames]

    def proposing(self) -> Iterator[Choice]:
        """Yield each region of each search, which is right if it is one of the wanted things."""
        for trial in self._trials:
            if boxes := trial.search.regions.boxes:
                overlaps = _overlaps(boxes, [box for name, box in trial.things if name in trial.names])
                for clues, overlap in zip(torch.stack(trial.search.clues, 1), overlaps, strict=True):
                    yield Choice(clues[None], _ramp(overlap[None], 0.3, 0.65), trial.weight)

    def naming(self) -> Iterator[Choice]:
        """Yield for each proposal the classes that it may be."""
        for trial in self._trials:
            classes, proposals = (
                trial.search.wanted.classes,
                trial.search.proposals(finder.MOST_LOOKS, finder.LEAST_CHANCE),
            )
            if proposals:
                boxes, logits = zip(*proposals, strict=True)
                cuts = cut_outs(self._tower, [(trial.photo, box) for box in boxes])
                clues = torch.stack(naming.with_leads(naming.clues_of(cuts, logits, classes)), 2)
                truths = [[box for label, box in trial.things if label == name] for name in trial.names]
                right = _ramp(torch.stack([_overlaps(boxes, each) for each in truths], 1), 0.15, 0.4)
                for row, shares in zip(clues, right / right.sum(1, keepdim=True).clamp_min(1), strict=True):
                    yield Choice(row, shares, trial.weight)

    @functools.cached_property
    def _trials(self) -> list[Trial]:
        trials, rng = [*self._others_of_a_kind()], self._rng
        for source in self._sources:
            for seed, (shots, boxed) in enumerate(_DRAWS + _MORE_REAL_DRAWS * source.real):
                taught, rest = draw(source.scenes, max(1, shots), seed)
                classes = [
                    self._taught(name, self._shown(name, scenes, not shots, boxed)) for name, scenes in taught.items()
                ]
                tried = rest[:_REAL_TRIES] if source.real else [s for s in rest if s.split == "test"][:_PASTED_TRIES]
                for photo, things in self._tried(tried, shrink=source.real):
                    there = [one for one in classes if any(name.removesuffix(_OTHER) == one.name for name, _ in things)]
                    few = [rng.sample(there or classes, 1), rng.sample(classes, rng.choice((1, 2)))]
                    trials += self._searched(photo, things, [classes] + few * (not source.alike), source.weight)
        return trials

    def _others_of_a_kind(self) -> Iterator[Trial]:
        """One stranger is taught, alone or beside others. The other photos of its kind show other things."""
        kinds = [[*files] for _, files in itertools.groupby(self._strangers, lambda file: file.path.stem.split("_")[0])]
        classes: list[TaughtClass] = []
        for first, *others in self._rng.sample(kinds, min(len(kinds), _KINDS)):
            shots = self._burst(Scene(first, None, []), WHOLE)[0][: self._rng.choice((1, 3))]
            classes.insert(0, self._taught(first.name, shots))
            for file in others:
                yield from self._searched(load_scene(file), [], [classes[: self._rng.choice((1, 1, 2, 4))]], weight=2)

    def _searched(
        self, photo: Image.Image, things: list[tuple[str, Box]], groups: Sequence[Sequence[TaughtClass]], weight: float
    ) -> Iterator[Trial]:
        small = any(box.area < _SMALL for _, box in things)
        sizes = (finder.PATCHES, finder.PATCHES, finder.FINE_PATCHES if small else tracking.PATCHES)
        patches = scene_patches(self._tower, photo, random.Random(photo.resize((2, 2)).tobytes()).choice(sizes))
        for group in groups:
            if findable := [one for one in group if one.views]:
                wanted = finder.Finder(self._tower, findable).wanted(patches)
                yield Trial(photo, things, Search(patches, wanted), [findable[n].name for n in wanted.numbers], weight)

    def _shown(self, name: str, scenes: Sequence[Scene], burst: bool, boxed: bool) -> list[Shot]:
        shots, boxes = [*map(self._shot, scenes)], [scene.box_of(name) for scene in scenes]
        shots, boxes = self._burst(scenes[0], boxes[0]) if burst else (shots, boxes)
        return [
            replace(shot, box=box if boxed and not box.is_empty else None)
            for shot, box in zip(shots, boxes, strict=True)
        ]

    def _taught(self, name: str, shots: Sequence[Shot]) -> TaughtClass:
        support = support_of(self._method, name, shots)
        return TaughtClass(name, "", support.features, (), views=support.views)

    def _tried(self, scenes: Sequence[Scene], shrink: bool) -> Iterator[tuple[Image.Image, list[tuple[str, Box]]]]:
        """Yield the scenes, some again in other colours or as a small part of a stranger, and some strangers."""
        rng = self._rng
        for place, scene in enumerate(scenes):
            yield (photo := load_scene(scene.file)), scene.things
            stranger = ImageOps.fit(load_scene(rng.choice(self._strangers)), (853, 640))
            if place % 3 == 1 and (
                other := _recoloured(photo, scene.things, rng.choice(((2, 1, 0), (1, 0, 2), (1, 2, 0))))
            ):
                yield other
            if place % 6 == 0:
                yield stranger, []
            elif shrink and place % 2 and min(box.area for _, box in scene.things) > _TO_SHRINK:
                small = ImageOps.contain(photo, (round(rng.uniform(0.3, 0.6) * stranger.height),) * 2)
                left, top = (rng.randrange(whole - part) for whole, part in zip(stranger.size, small.size, strict=True))
                stranger.paste(small, (left, top))
                corners = zip((left, top, left + small.width, top + small.height), stranger.size * 2, strict=True)
                frame = Box(*(side / whole for side, whole in corners))
                yield stranger, [(name, box.within(frame)) for name, box in scene.things]


def _located(shots: Sequence[Shot], boxes: Sequence[Box], weight: float) -> Iterator[Choice]:
    for place, box in enumerate(boxes):
        survey = survey_of(shots, place)
        if survey and (overlaps := _overlaps(survey.regions.boxes, [box])).gt(0.4).any():
            yield Choice(torch.stack(survey.clues, 1), (10 * overlaps).softmax(0), weight)


def _recoloured(
    photo: Image.Image, things: Sequence[tuple[str, Box]], channels: Sequence[int]
) -> tuple[Image.Image, list[tuple[str, Box]]] | None:
    """Swap the photo's channels. A colourful thing is then another thing of the same shape, and a grey one is not."""
    other = Image.merge("RGB", [photo.getchannel(channel) for channel in channels])
    difference = ImageChops.difference(photo, other)
    changes = [max(ImageStat.Stat(crop(difference, box.widened(-0.25))).mean) for _, box in things]
    if max(changes) < _RECOLOURED or any(_RECOLOURED / 2 < change < _RECOLOURED for change in changes):
        return None
    return other, [
        (name + _OTHER * (change > _RECOLOURED), box) for (name, box), change in zip(things, changes, strict=True)
    ]


def _overlaps(boxes: Sequence[Box], truths: Sequence[Box]) -> Tensor:
    return torch.tensor([max((box.iou(truth) for truth in truths), default=0.0) for box in boxes])


def _ramp(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)
