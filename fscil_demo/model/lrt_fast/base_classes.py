"""What ``lrt-fast`` derives once from its base model."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import torch.nn.functional as F
from torch import Tensor

from fscil_demo.model.lrt_fast.graph import TextGraph
from fscil_demo.model.lrt_fast.metric import Metric
from fscil_demo.model.lrt_fast.settings import Settings
from fscil_demo.model.lrt_fast.vocabulary import particularity


class BaseClasses:
    """The base classes' prototypes and texts, and the yardsticks that new classes are measured by."""

    def __init__(self, tensors: Mapping[str, Tensor], settings: Settings, metric: Metric | None = None) -> None:
        self.settings = settings
        self.metric = metric or Metric(tensors["covariance"])
        self.centre = tensors["means"].mean(0)
        self.offsets = tensors["means"] - self.centre  # (base, dim)
        self.prototypes = self.metric.directions(self.offsets)
        self.tightness = tensors["tightness"]  # (base,): the usual likeness of two photos of a class
        self.particular_probe = tensors["particular_probe"]
        self.texts = self.mix_texts(tensors["name_texts"], tensors["description_texts"])
        self.graph = TextGraph(self.texts, self.offsets)
        self.reference_texts = tensors["reference_texts"]
        self.summaries: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # see photo_classes.py

    def mix_texts(self, names: Tensor, descriptions: Tensor) -> Tensor:
        """Return (classes, text dim) unit features. A class with no description has zeros for one."""
        s, particular = self.settings, particularity(names, self.particular_probe)[..., None]
        weight = s.description_weight * (1 + s.description_particular * particular)
        return F.normalize(names + weight * descriptions, dim=-1)

    def directions(self, features: Tensor) -> Tensor:
        """Return (photos, dim) unit vectors. Their cosine is what we call likeness."""
        return self.metric.directions(features - self.centre)

    def clip_part(self, features: Tensor) -> Tensor:
        """Return the part of (..., dim) features that can be compared with texts."""
        return features[..., : self.texts.shape[1]]

    def text_fit(self, features: Tensor, cosines: Tensor) -> Tensor:
        """Turn (photos, texts) cosines into z-scores among each photo's cosines with the reference words."""
        reference = self.clip_part(features) @ self.reference_texts.T
        return (cosines - reference.mean(1, keepdim=True)) / reference.std(1, keepdim=True).clamp_min(1e-6)
