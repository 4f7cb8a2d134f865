"""What ``lrt-fast`` derives from the classes taught with photos: trust, prototypes and tightness."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.model.lrt_fast.base_classes import BaseClasses
from fscil_demo.model.lrt_fast.vocabulary import particularity
from fscil_demo.model.method import TaughtClass

_NEIGHBOUR_SHARPNESS = 10.0
_OBJECT_TIGHTNESS = 0.6  # assumed of one particular object seen in one photo
_OBJECT_MIN_TIGHTNESS = 0.42  # looser photos show a kind of thing, whatever the name suggests
_KIND_TRUST, _KIND_TIGHTNESS = 0.5, 0.33  # a kind has a name that fits, or photos this loose
_KIND_MAX_TIGHTNESS = 0.85  # and tighter ones show one object
# Shots from one angle are more alike than the next photo will be, so little of the excess is believed.
_HIGH_TIGHTNESS, _EXCESS_BELIEVED = 0.75, 0.3
_MAX_CROWDING = 0.85  # of the mean likeness between photos of different classes
_SAME_SHOT = 0.98  # photos this alike say nothing of how the class varies
_PRIOR_PHOTOS = 0.5


class PhotoClasses:
    """Tensors have one row for each class, except ``centre`` and ``crowding``."""

    def __init__(self, base: BaseClasses, taught: Sequence[TaughtClass]) -> None:
        settings = base.settings
        photos = [one.features for one in taught]
        names, descriptions, self.shifts = (
            torch.stack([one.learned[key] for one in taught]) for key in ("name", "description", "shift")
        )
        self.shots = torch.tensor([len(features) for features in photos], dtype=torch.float32)
        summaries = [_summary(base, one) for one in taught]
        means, self.mean_directions, measured, evidence = (torch.stack(each) for each in zip(*summaries, strict=True))
        self.offsets = means - base.centre

        pairs = self.mean_directions.sum(0).square().sum() - self.mean_directions.square().sum()
        self.crowding = (pairs / max(1, len(taught) * (len(taught) - 1))).clamp(0, _MAX_CROWDING)
        self.particular = particularity(names, base.particular_probe)
        assumed = settings.reach_tightness + self.particular * (_OBJECT_TIGHTNESS - settings.reach_tightness)
        tightness = (evidence * measured + _PRIOR_PHOTOS * assumed) / (evidence + _PRIOR_PHOTOS)
        self.tightness = tightness.clamp(max=_HIGH_TIGHTNESS) + _EXCESS_BELIEVED * F.relu(tightness - _HIGH_TIGHTNESS)
        self.one_object = torch.maximum(
            self.particular * torch.sigmoid(25 * (tightness - _OBJECT_MIN_TIGHTNESS)),
            torch.sigmoid(40 * (measured - _KIND_MAX_TIGHTNESS)),
        )

        # Trust is judged before tuning, which would make any name fit.
        untuned = base.mix_texts(names, descriptions)
        self.trust = self._trust(base, untuned)
        self.kind = (self.one_object < 0.5) & ((self.trust > _KIND_TRUST) | (tightness < _KIND_TIGHTNESS))
        self.texts = F.normalize(untuned + settings.prompt_text * self.shifts, dim=-1)

        # What all the taught classes share and their words do not explain (the camera, the backdrop)
        # belongs in each prior. One class alone is weak evidence of it.
        shared = len(taught) / (len(taught) + 1)
        priors = base.graph.prior(self.texts)
        priors = priors + shared * (self.offsets - self.trust[:, None] * priors).mean(0)
        self.transferred = transfer(self.offsets, self.shots, priors, settings.taught_graph * self.trust)
        self.side_prototypes = base.metric.directions(
            transfer(self.offsets, self.shots, priors, settings.side_graph * self.trust)
        )

        # Among themselves, taught classes are compared from their own centre and by their own spread.
        self.metric = base.metric.adapted(photos, means)
        centring = settings.taught_centring * shared
        # A small class's noise, once in the centre, would turn every photo away from that class.
        self.centre = centring * (F.normalize(self.shots.sqrt(), p=1, dim=0) @ self.offsets)
        self.handicap = _handicap(self.shots, tightness.mean(), self.crowding * centring * (2 - centring))
        self.prototypes = self.metric.directions(self.transferred - self.centre)
        mean_text = self.trust @ self.texts / (self.trust.sum() + 1e-3)
        self.contrasts = self.trust[:, None] * (self.texts - mean_text)

    def _trust(self, base: BaseClasses, texts: Tensor) -> Tensor:
        """A name is trusted if it fits its photos, and fits them better than it fits the classes they resemble."""
        means = self.offsets + base.centre
        fit = base.text_fit(means, (base.clip_part(means) * texts).sum(1, keepdim=True))[:, 0]

        own = F.normalize(self.mean_directions, dim=-1)
        likeness = (own @ torch.cat([own, base.prototypes]).T).fill_diagonal_(-torch.inf)
        neighbours = (_NEIGHBOUR_SHARPNESS * likeness).softmax(1) @ torch.cat([self.offsets, base.offsets])
        distinct = F.cosine_similarity(base.clip_part(self.offsets - neighbours), texts - base.reference_texts.mean(0))

        s = base.settings
        return torch.sigmoid(
            s.trust_bias + s.trust_fit * fit + s.trust_distinct * distinct - s.trust_particular * self.particular
        )


def transfer(means: Tensor, shots: Tensor, priors: Tensor, strength: Tensor) -> Tensor:
    """Return (classes, dim): each mean of ``shots`` photos, joined by a prior worth ``strength`` photos."""
    return torch.lerp(means, priors, (strength / (shots + strength))[:, None])


def _handicap(shots: Tensor, tightness: Tensor, removed: Tensor) -> Tensor:
    """Return (classes,) factors that stop a class with many photos from swallowing a neighbour with few.

    Noise in a prototype lowers all its cosines, and more so where classes differ little beside the
    spread within them. With equal shots every factor is 1.

    Args:
        removed: the part of the ``tightness`` that centring takes away.
    """
    signal, noise = (tightness - removed).clamp_min(0.05), 1 - tightness
    reliability = signal / (signal + noise / shots)
    return (reliability.mean() / reliability).sqrt()


class _Summary(NamedTuple):
    """What depends on one class's photos alone. It is kept, so that a step among many classes stays quick."""

    mean: Tensor
    mean_direction: Tensor
    likeness: Tensor  # the mean, between two of its photos
    evidence: Tensor  # how many photos' worth that is


def _summary(base: BaseClasses, one: TaughtClass) -> _Summary:
    if (known := base.summaries.get(one)) is None:
        directions = base.directions(one.features)
        likeness = directions @ directions.T
        apart, (measured, evidence) = likeness < _SAME_SHOT, torch.zeros(2)
        if apart.any():
            measured = likeness[apart].mean()
            evidence = (1 / (~apart).sum(1).clamp_min(1)).sum() - 1  # different shots, less one
        known = base.summaries[one] = _Summary(one.features.mean(0), directions.mean(0), measured, evidence)
    return known
