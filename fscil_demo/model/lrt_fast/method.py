"""The default method: LRT's tuned prompts, text graph and fusion, on frozen encoders."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property
from types import MappingProxyType

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.model.baselines import BIMC_SETTINGS, Bimc, ZeroShot, plain_names
from fscil_demo.model.checkpoint import BaseCheckpoint
from fscil_demo.model.encoders.prompts import tune_prompts
from fscil_demo.model.encoders.towers import ImageTower
from fscil_demo.model.encoders.words import encode_descriptions, encode_names
from fscil_demo.model.lrt_fast.base_classes import BaseClasses
from fscil_demo.model.lrt_fast.fusion import FusedClassifier
from fscil_demo.model.lrt_fast.parts import PARTS, switched_off
from fscil_demo.model.lrt_fast.settings import Settings
from fscil_demo.model.manifest import has_patches
from fscil_demo.model.method import Method, Progress, ProgressReport, TaughtClass, no_progress

_CLASSES_AT_ONCE = 16
_PICTURE_SCALE = 10.0


class LrtFast(Method):
    """Learns a class in a few steps on its own short prompt; all the rest is closed form."""

    remembers_photos = True
    switches = MappingProxyType({name: part.title for name, part in PARTS.items() if part.title})

    def __init__(self, base: BaseCheckpoint) -> None:
        super().__init__(base)
        # Every setting comes from the model, so that new starting values never change an old model's answers.
        settings = Settings(**{field.name: base.manifest.settings[field.name] for field in fields(Settings)})
        self.base_classes = BaseClasses(base.tensors, settings)
        self._negatives = base.tensors["negatives"].float()
        self._negative_directions = self.base_classes.directions(self._negatives)
        self._tunes_prompts = any(base.manifest.settings[name] for name in PARTS["prompts"].settings)

    @property
    def patch_tower(self) -> ImageTower | None:
        """The first of its encoders that has patches."""
        pairs = zip(self.base.manifest.encoders.vision, self.towers[1:], strict=True)
        return next((tower for name, tower in pairs if has_patches(name)), None)

    def learn(
        self, supports: Sequence[TaughtClass], known: Sequence[TaughtClass] = (), progress: Progress = no_progress
    ) -> list[TaughtClass]:
        """Encode each class's words, and tune the prompts of those that have photos."""
        progress(ProgressReport("Reading the words"))
        tower = self.text
        names = encode_names(tower, [one.name for one in supports])
        descriptions = encode_descriptions(tower, [(one.name, one.description) for one in supports])
        learned = [
            {"name": name, "description": description, "shift": torch.zeros_like(name)}
            for name, description in zip(names, descriptions, strict=True)
        ]
        texts = self.base_classes.mix_texts(names, descriptions)
        tunable = [i for i, one in enumerate(supports) if len(one.features) and self._tunes_prompts]
        for start in range(0, len(tunable), _CLASSES_AT_ONCE):
            batch = tunable[start : start + _CLASSES_AT_ONCE]
            prompts, shifts = self._tune([supports[i] for i in batch], texts[batch], progress)
            for index, prompt, shift in zip(batch, prompts, shifts, strict=True):
                learned[index] |= {"prompt": prompt, "shift": shift}
        return [replace(one, learned=each) for one, each in zip(supports, learned, strict=True)]

    def classifier(self, taught: Sequence[TaughtClass]) -> FusedClassifier:
        """Transfer prototypes over the graph and derive the rest of the score."""
        return FusedClassifier(self.base_classes, taught)

    def without(self, switches: Sequence[str]) -> Method:
        """Hold those parts' settings at zero."""
        return LrtFast(self.base.changed(settings=self.base.manifest.settings | switched_off(switches)))

    def baselines(self) -> dict[str, Method]:
        """Return the two that need only CLIP. The base model keeps no sentences, so names stand in for BiMC's."""
        dim, tensors = self.text.dim, self.base.tensors
        means = tensors["means"][:, :dim]
        clip = {
            "means": means,
            "name_texts": self._plain_names,
            "sentences": self._plain_names,
            "sentence_counts": torch.ones(len(means), dtype=torch.long),
            "total_covariance": tensors["covariance"][:dim, :dim] + means.T.cov(correction=0),
        }
        return {
            "zero-shot": ZeroShot(self.base.changed(clip, method="zero-shot")),
            "bimc": Bimc(self.base.changed(clip, method="bimc", settings=BIMC_SETTINGS)),
        }

    @cached_property
    def _plain_names(self) -> Tensor:
        return plain_names(self.text, self.base.manifest.classes)

    def _tune(self, supports: Sequence[TaughtClass], texts: Tensor, progress: Progress) -> tuple[Tensor, Tensor]:
        clip_part = self.base_classes.clip_part
        return tune_prompts(
            self.text,
            [one.name for one in supports],
            texts,
            own=torch.stack([clip_part(one.features).mean(0) for one in supports]),
            negatives=clip_part(self._negatives),
            head_start=torch.stack([self._head_start(one.features) for one in supports]),
            on_loss=lambda loss: progress(ProgressReport("Tuning the prompt", loss)),
        )

    def _head_start(self, features: Tensor) -> Tensor:
        """Return (negatives,): each one's picture logit, less that of a photo left out of its own prototype."""
        directions = self.base_classes.directions(features)
        total = directions.sum(0)
        if len(directions) > 1:
            left_out = F.cosine_similarity(directions, total - directions).mean()
        else:
            left_out = self.base_classes.tightness.median()
        return _PICTURE_SCALE * (self._negative_directions @ F.normalize(total, dim=0) - left_out)
