"""A base model plus taught classes, in memory."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from fscil_demo.errors import FscilError
from fscil_demo.inputs.boxes import WHOLE, clean_boxes
from fscil_demo.inputs.names import check_class_count, check_photo_count, clean_description, clean_name, name_key
from fscil_demo.inputs.photos import Photos, PhotoSource, as_list, load_photo, load_photos, load_scene
from fscil_demo.model.encoders.towers import BATCH
from fscil_demo.model.method import (
    Classifier,
    Glimpse,
    Method,
    Progress,
    ProgressReport,
    TaughtClass,
    Verdict,
    no_progress,
)
from fscil_demo.recognition.answers import Inquiry, detection_of, settles
from fscil_demo.recognition.finding import appearance
from fscil_demo.recognition.finding.cut_outs import SMALLEST_SCENE
from fscil_demo.recognition.finding.finder import Finder, found
from fscil_demo.recognition.prediction import Detection, Prediction
from fscil_demo.recognition.scorer import Scorer
from fscil_demo.recognition.shots import Embedder, Shot
from fscil_demo.recognition.teaching import SupportSet, settled, support_of

Boxes = Iterable[Sequence[float] | None]


class Recognizer:
    """Recognises the base classes and whatever it is taught. It changes in place and keeps no history."""

    def __init__(self, method: Method, taught: Sequence[TaughtClass] = ()) -> None:
        self.method = method
        self._scorer = Scorer(method, tuple(taught))

    @property
    def classes(self) -> list[str]:
        """Every class's name, base classes first."""
        return list(self._scorer.names.values())

    @property
    def taught(self) -> tuple[TaughtClass, ...]:
        """All that was taught, as a value: ``Recognizer(method, taught)`` answers as this one does."""
        return self._scorer.taught

    @property
    def classifier(self) -> Classifier:
        """The method's own scores and prototypes, with a column for each base class and then each taught one."""
        return self._scorer.classifier

    @property
    def finder(self) -> Finder | None:
        """What searches photos for the taught things, unless none can be searched for."""
        return self._scorer.finder

    def enroll(
        self,
        name: str,
        images: Photos = (),
        description: str | None = None,
        progress: Progress = no_progress,
        *,
        boxes: Boxes | None = None,
    ) -> None:
        """Teach one class, or add photos to a class of that name. Bad input changes nothing.

        Args:
            boxes: for each photo, where the thing is, or None to leave that to the model.
        """
        self.learn([self._support(name, images, description, boxes)], progress)

    def enroll_many(
        self,
        classes: Mapping[str, Photos],
        descriptions: Mapping[str, str | None] | None = None,
        progress: Progress = no_progress,
        *,
        boxes: Mapping[str, Boxes | None] | None = None,
    ) -> None:
        """Teach several classes in one session: all of them or, if any input is bad, none."""
        descriptions, boxes = descriptions or {}, boxes or {}
        if not all(isinstance(each, Mapping) for each in (classes, descriptions, boxes)):
            raise FscilError(
                'Give classes, descriptions and boxes each as a dict by name, such as {"Rex": ["rex.jpg"]}.'
            )
        for what, given in (("is a description", descriptions), ("are boxes", boxes)):
            if strays := given.keys() - classes.keys():
                raise FscilError(f"There {what} for {strays.pop()!r}, which is not among the classes to teach.")
        check_class_count(len(classes))
        self.learn(
            [self._support(name, each, descriptions.get(name), boxes.get(name)) for name, each in classes.items()],
            progress,
        )

    def _support(self, name: str, images: Photos, description: str | None, boxes: Boxes | None) -> SupportSet:
        name, description = clean_name(name), clean_description(description)
        return support_of(self.method, name, self.shots_for(name, as_list(images), boxes), description)

    def shots_for(self, name: str, sources: Sequence[PhotoSource], boxes: object = None) -> list[Shot]:
        """Read the photos that are to teach a class, and find the thing in each."""
        check_photo_count(name, len(sources))
        shots = Embedder(self.method).shots(sources, boxes=clean_boxes(boxes, len(sources)))
        return settled(self.method, [*shots], self.views_of(name))

    def views_of(self, name: str) -> appearance.Views:
        """Return what finding knows of the class of this name, if anything."""
        key = name_key(name)
        return next((one.views for one in self.taught if one.views and name_key(one.name) == key), {})

    def learn(self, supports: Sequence[SupportSet], progress: Progress = no_progress) -> None:
        """Run one session on photos that are already embedded."""
        scorer = self._scorer
        taught = {name_key(one.name): one for one in scorer.taught}
        session = 1 + max((max(one.sessions, default=0) for one in scorer.taught), default=0)
        changed: dict[str, TaughtClass] = {}
        for support in supports:
            name = clean_name(support.name)
            key = name_key(name)
            if key in scorer.names and not len(support.features) and not (key in taught and support.description):
                raise FscilError(f'"{scorer.names[key]}" is already known. Add photos to teach it more.')
            old = (
                changed.get(key)
                or taught.get(key)
                or TaughtClass(scorer.names.get(key, name), "", support.features[:0], ())
            )
            check_photo_count(name, len(old.features) + len(support.features))
            changed[key] = TaughtClass(
                old.name,
                clean_description(support.description) or old.description,
                torch.cat([old.features, support.features]),
                old.sessions + (session,) * len(support.features),
                boxes=old.boxes + (support.boxes or (WHOLE,) * len(support.features)),
                views=appearance.joined([(0, old.views), (len(old.features), support.views)]),
            )
        check_class_count(len(taught | changed))
        if changed:
            others = [one for key, one in taught.items() if key not in changed]
            taught |= zip(changed, self.method.learn(list(changed.values()), others, progress), strict=True)
            progress(ProgressReport("Borrowing from related classes"))
            self._scorer = Scorer(self.method, tuple(taught.values()))

    def find(self, name: str) -> TaughtClass:
        """Return the taught class of this name, letter case and spacing aside."""
        scorer, name = self._scorer, clean_name(name)
        for one in scorer.taught:
            if name_key(one.name) == name_key(name):
                return one
        if name_key(name) in scorer.names:
            raise FscilError(f'"{name}" is a base class. Only what was taught can be removed.')
        raise FscilError(f'No class is named "{name}". Check the list of classes.')

    def remove(self, name: str) -> None:
        """Forget a taught class. Of a base class, forget only the photos that were added to it."""
        self._scorer = self.without(self.find(name).name)._scorer

    def without(self, name: str) -> "Recognizer":
        """Return a recognizer that was never taught this class."""
        return Recognizer(self.method, [one for one in self.taught if name_key(one.name) != name_key(name)])

    def rename(self, name: str, new_name: str) -> None:
        """Give a taught class another name. Its words are learned again."""
        old, new_name = self.find(name), clean_name(new_name)
        taken = self._scorer.names.keys() - ({name_key(old.name)} - {*map(name_key, self.method.base.manifest.classes)})
        if name_key(new_name) in taken:
            raise FscilError(f'"{new_name}" is already a class. Choose another name.')
        self._replace(old, replace(old, name=new_name))

    def keep_photos(self, name: str, kept: list[int]) -> None:
        """Learn a taught class again from only its photos at these places."""
        old = self.find(name)
        sessions, boxes = tuple(old.sessions[row] for row in kept), tuple(old.boxes[row] for row in kept)
        views = appearance.of_photos(old.views, kept)
        self._replace(old, replace(old, features=old.features[kept], sessions=sessions, boxes=boxes, views=views))

    def _replace(self, old: TaughtClass, support: TaughtClass) -> None:
        (new,) = self.method.learn([replace(support, learned={})], [one for one in self.taught if one is not old])
        self._scorer = Scorer(self.method, tuple(new if one is old else one for one in self.taught))

    def predict(self, images: Photos) -> list[Prediction]:
        """Return one prediction for each image."""
        return [inquiry.prediction for inquiry in self.inquiries(as_list(images))]

    def detect(self, images: Photos) -> list[list[Detection]]:
        """Return for each image the taught things in it, the surest first."""
        return [self._detect(source, number) for number, source in enumerate(as_list(images), 1)]

    def _detect(self, source: PhotoSource, number: int) -> list[Detection]:
        scene, finder = load_scene(source, f"photo {number}"), self.finder
        looks = finder.looks(scene) if finder and min(scene.size) >= SMALLEST_SCENE else []
        if finder and settles(finder, finds := found(looks), len(self.taught)):
            return [*map(detection_of, finds)]
        return next(self.inquiries([source])).given(looks).detections

    def inquiries(self, sources: Sequence[PhotoSource], only_taught: bool = False) -> Iterator[Inquiry]:
        """Ask about each photo, with only a few decoded at a time."""
        scorer = self._scorer
        for start in range(0, len(sources), BATCH):
            batch = sources[start : start + BATCH]
            features, glimpses = self.method.glimpse(photos := load_photos(batch, first_number=start + 1))
            for source, photo, whole, glimpse in zip(
                batch, photos, scorer.predict(features, only_taught), glimpses, strict=True
            ):
                yield Inquiry(scorer, whole, photo, glimpse, functools.partial(load_scene, source, loaded=photo))

    def inquiry(self, shot: Shot, only_taught: bool = False) -> Inquiry:
        """Ask about a photo that has been read."""
        (whole,), seen = self.predict_features(shot.feature[None], only_taught), shot.glimpse
        glimpse = seen and Glimpse(seen.feature, appearance.from_int8(seen.patches))
        return Inquiry(self._scorer, whole, load_photo(shot.jpeg), glimpse, lambda: load_scene(shot.jpeg))

    def embed(self, images: Photos) -> Tensor:
        """Return (images, dim) features, with only a few photos decoded at a time."""
        sources, features = as_list(images), [self.method.embed([])]
        for start in range(0, len(sources), BATCH):
            features.append(self.method.embed(load_photos(sources[start : start + BATCH], first_number=start + 1)))
        return torch.cat(features)

    def predict_features(self, features: Tensor, only_taught: bool = False) -> list[Prediction]:
        """Return one prediction for each row of (photos, dim) features, each of a whole photo.

        Args:
            only_taught: rule out the base classes, if anything was taught.
        """
        return self._scorer.predict(features, only_taught)

    def score(self, features: Tensor) -> Verdict:
        """Score (photos, dim) features, with a column for each of ``classes``."""
        return self._scorer.score(features)

    def base_accuracy(self) -> float:
        """Return the share of the base model's held-out photos whose own class is on top."""
        return self._scorer.base_accuracy
