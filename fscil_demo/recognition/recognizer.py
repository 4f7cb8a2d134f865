"""A base model plus taught classes, in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fscil_demo.errors import FscilError
from fscil_demo.inputs.names import check_class_count, check_photo_count, clean_description, clean_name, name_key
from fscil_demo.inputs.photos import Photos, as_list, load_photos
from fscil_demo.model.encoders.towers import BATCH
from fscil_demo.model.method import Classifier, Method, Progress, ProgressReport, TaughtClass, Verdict, no_progress
from fscil_demo.recognition.prediction import Prediction
from fscil_demo.recognition.scorer import Scorer


@dataclass(frozen=True)
class SupportSet:
    """What one session brings to one class."""

    name: str
    features: Tensor  # (photos, dim)
    description: str | None = None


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

    def enroll(
        self, name: str, images: Photos = (), description: str | None = None, progress: Progress = no_progress
    ) -> None:
        """Teach one class, or add photos to a class of that name. Bad input changes nothing."""
        self.learn([self._support(name, images, description)], progress)

    def enroll_many(
        self,
        classes: Mapping[str, Photos],
        descriptions: Mapping[str, str | None] | None = None,
        progress: Progress = no_progress,
    ) -> None:
        """Teach several classes in one session: all of them or, if any input is bad, none."""
        descriptions = descriptions or {}
        if not isinstance(classes, Mapping) or not isinstance(descriptions, Mapping):
            raise FscilError('Give classes and descriptions each as a dict by name, such as {"Rex": ["rex.jpg"]}.')
        if strays := descriptions.keys() - classes.keys():
            raise FscilError(f"There is a description for {strays.pop()!r}, which is not among the classes to teach.")
        check_class_count(len(classes))
        supports = [self._support(name, images, descriptions.get(name)) for name, images in classes.items()]
        self.learn(supports, progress)

    def _support(self, name: str, images: Photos, description: str | None) -> SupportSet:
        name, description, sources = clean_name(name), clean_description(description), as_list(images)
        check_photo_count(name, len(sources))
        return SupportSet(name, self.embed(sources), description)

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
        self._replace(old, replace(old, features=old.features[kept], sessions=tuple(old.sessions[row] for row in kept)))

    def _replace(self, old: TaughtClass, support: TaughtClass) -> None:
        (new,) = self.method.learn([replace(support, learned={})], [one for one in self.taught if one is not old])
        self._scorer = Scorer(self.method, tuple(new if one is old else one for one in self.taught))

    def predict(self, images: Photos) -> list[Prediction]:
        """Return one prediction for each image."""
        return self.predict_features(self.embed(images))

    def embed(self, images: Photos) -> Tensor:
        """Return (images, dim) features, with only a few photos decoded at a time."""
        sources, features = as_list(images), [self.method.embed([])]
        for start in range(0, len(sources), BATCH):
            features.append(self.method.embed(load_photos(sources[start : start + BATCH], first_number=start + 1)))
        return torch.cat(features)

    def predict_features(self, features: Tensor, only_taught: bool = False) -> list[Prediction]:
        """Return one prediction for each row of (photos, dim) features.

        Args:
            only_taught: rule out the base classes, if anything was taught.
        """
        if not len(features):
            return []
        scorer = self._scorer
        names, verdict = list(scorer.names.values()), scorer.score(features, only_taught)
        return [
            Prediction(names, *row) for row in zip(verdict.probabilities.numpy(), verdict.known.tolist(), strict=True)
        ]

    def score(self, features: Tensor) -> Verdict:
        """Score (photos, dim) features, with a column for each of ``classes``."""
        return self._scorer.score(features)

    def base_accuracy(self) -> float:
        """Return the share of the base model's held-out photos whose own class is on top."""
        return self._scorer.base_accuracy
