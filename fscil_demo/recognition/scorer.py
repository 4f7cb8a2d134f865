"""A method's scores for one tuple of taught classes, turned into scores by name."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.inputs.names import name_key
from fscil_demo.model.method import Method, TaughtClass, Verdict
from fscil_demo.recognition.finding.finder import Finder
from fscil_demo.recognition.prediction import Prediction

_SAME_PHOTO = 0.99  # one photo's features at two precisions have a higher cosine than this
_PAIRS_AT_ONCE = 200_000  # of a photo and a class; a method holds some 30 numbers for each
_PHOTOS_PER_COLUMN = 8  # a taught photo costs this much less than a class
_TIE = 2e-4  # of near copies, such as a burst of shots, only the nearest count


class Scorer:
    """It never changes: a recognizer swaps it whole, so that no reader sees half an enrollment."""

    def __init__(self, method: Method, taught: tuple[TaughtClass, ...]) -> None:
        self.method, self.taught = method, taught
        self.classifier = method.classifier(taught)
        every_name = [*method.base.manifest.classes, *(one.name for one in taught)]
        self.names: dict[str, str] = {}
        for name in every_name:
            self.names.setdefault(name_key(name), name)
        columns = {key: column for column, key in enumerate(self.names)}
        # Photos added to a base class are scored as a class of their own, and then counted under its name.
        self._columns = torch.tensor([columns[name_key(name)] for name in every_name])

    @cached_property
    def taught_names(self) -> dict[str, int]:
        """Each taught class's column of the classifier."""
        return {one.name: column for column, one in enumerate(self.taught, len(self._columns) - len(self.taught))}

    @cached_property
    def finder(self) -> Finder | None:
        """What searches photos for the classes that have views, if any has."""
        findable = [one for one in self.taught if one.views]
        return Finder(tower, findable) if findable and (tower := self.method.patch_tower) else None

    def is_kind(self, name: str) -> bool:
        """Say whether a taught class is a kind of thing, whose next photo may show quite another one."""
        return self.classifier.is_kind(self.taught_names[name])

    @cached_property
    def base_accuracy(self) -> float:
        """The share of the base model's held-out photos whose own class is on top."""
        tensors = self.method.base.tensors
        batches = tensors["probes"].float().split(max(1, _PAIRS_AT_ONCE // len(self._columns)))
        with torch.no_grad():
            top = torch.cat([self._by_name(self.classifier.score(each).probabilities).argmax(1) for each in batches])
        return (top == tensors["probe_classes"]).double().mean().item()

    @cached_property
    def _taught_photos(self) -> tuple[Tensor, Tensor, Tensor]:
        """Every taught photo's unit feature, session and column."""
        shots = torch.tensor([len(one.features) for one in self.taught])
        features = torch.cat([one.features for one in self.taught])
        F.normalize(features, dim=-1, out=features)
        sessions = torch.tensor([session for one in self.taught for session in one.sessions])
        return features, sessions, self._columns[-len(self.taught) :].repeat_interleave(shots)

    def _by_name(self, shares: Tensor) -> Tensor:
        if len(self.names) == len(self._columns):
            return shares
        return torch.zeros(len(shares), len(self.names)).index_add(1, self._columns, shares)

    def predict(self, features: Tensor, only_taught: bool = False) -> list[Prediction]:
        """Return the answer for each of (photos, dim) features."""
        names, (verdict, seen) = list(self.names.values()), self._score(features, only_taught)
        rows = zip(verdict.probabilities.numpy(), verdict.known.tolist(), seen.tolist(), strict=True)
        return [Prediction(names, shares, known, remembered=remembered) for shares, known, remembered in rows]

    def score(self, features: Tensor) -> Verdict:
        """Score (photos, dim) features, with a column for each of ``names``."""
        return self._score(features, only_taught=False)[0]

    @torch.no_grad()
    def _score(self, features: Tensor, only_taught: bool) -> tuple[Verdict, Tensor]:
        seen = torch.zeros(len(features), dtype=torch.bool)
        whole = Verdict(torch.empty(len(features), len(self.names)), torch.empty(len(features)))
        photos = sum(len(one.features) for one in self.taught)
        batch = max(1, _PAIRS_AT_ONCE // (len(self._columns) + photos // _PHOTOS_PER_COLUMN))
        for start in range(0, len(features), batch):
            rows = slice(start, start + batch)
            whole.probabilities[rows], whole.known[rows], seen[rows] = self._score_batch(features[rows], only_taught)
        return whole, seen

    def _score_batch(self, features: Tensor, only_taught: bool) -> tuple[Tensor, Tensor, Tensor]:
        verdict = self.classifier.score(features)
        shares, known = verdict.probabilities, verdict.known.clamp(max=1)
        if only_taught and self.taught:
            taught = torch.arange(shares.shape[1]) >= shares.shape[1] - len(self.taught)
            shares = F.normalize(taught * shares.double().clamp_min(1e-60), p=1, dim=1, eps=0).float()
            known = known if verdict.fits is None else (shares * verdict.fits).sum(1).clamp(max=1)
        probabilities, seen = self._by_name(shares), torch.zeros(len(shares), dtype=torch.bool)
        if self.method.remembers_photos and any(one.sessions for one in self.taught):
            # A photo that was taught gets the name it was last given: that is how a correction holds.
            photos, sessions, columns = self._taught_photos
            cosines = F.normalize(features, dim=-1) @ photos.T
            same = cosines > (cosines.amax(1, keepdim=True) - _TIE).clamp_min(_SAME_PHOTO)
            session, latest = (same * sessions).max(1)
            seen = session > 0
            probabilities[seen] = 0.01 * probabilities[seen] + 0.99 * F.one_hot(columns[latest[seen]], len(self.names))
            known[seen] = 1
        return probabilities.clamp(max=1), known, seen
