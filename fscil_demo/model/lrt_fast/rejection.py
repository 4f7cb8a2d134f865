"""How far each class reaches. Each function returns (photos, classes) logits that the photo belongs."""

import torch
from torch import Tensor

from fscil_demo.model.lrt_fast.base_classes import BaseClasses
from fscil_demo.model.lrt_fast.photo_classes import PhotoClasses

_USUAL_FIT = 3.0  # a text fit above this speaks for the class, and one below against it
_OBJECT_SHARE = 0.8  # of its own tightness, that one particular object asks of a photo


def base_acceptance(base: BaseClasses, likeness: Tensor, text_fit: Tensor) -> Tensor:
    """Judge photos by their (photos, base) likeness to the prototypes and their fit to the texts."""
    s = base.settings
    # A prototype is a unit vector; the mean of its photos' directions is shorter by this factor.
    likeness_to_photos = likeness * base.tightness.clamp_min(0).sqrt()
    needed = s.reach_base_floor + s.reach_base_share * base.tightness
    return s.reach_scale * (likeness_to_photos - needed + s.reach_text * (text_fit - _USUAL_FIT))


def photo_acceptance(
    base: BaseClasses, taught: PhotoClasses, directions: Tensor, text_fit: Tensor, tuned: Tensor
) -> Tensor:
    """A photo must be nearly as like the taught photos as they are like each other.

    "Rex" and "my mug" ask for more than "beagle" and "mug", and gain nothing from fitting the words.

    Args:
        tuned: (photos, classes), what prompt tuning added to each text score.
    """
    s = base.settings
    of_a_kind = s.reach_floor + (s.reach_share + s.reach_tight * taught.tightness) * taught.tightness
    needed = torch.lerp(of_a_kind, _OBJECT_SHARE * taught.tightness, taught.one_object)
    words = s.reach_text * taught.trust * (text_fit - _USUAL_FIT) + s.reach_prompt * tuned
    likeness = directions @ taught.mean_directions.T
    return s.reach_scale * (likeness - needed + (1 - taught.one_object) * words)


def words_acceptance(base: BaseClasses, text_fit: Tensor) -> Tensor:
    """A class with no photos reaches as far as its words fit."""
    return base.settings.reach_words_scale * (text_fit - base.settings.reach_words_floor)
