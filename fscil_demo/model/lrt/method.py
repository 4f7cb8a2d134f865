"""LRT, Language-Inspired Relation Transfer, as trained by ``python -m trainer train --method lrt``."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.model.checkpoint import BaseCheckpoint
from fscil_demo.model.encoders.device import DeviceSpec
from fscil_demo.model.encoders.prompts import encode_prompts, initial_prompts
from fscil_demo.model.encoders.towers import ImageTower
from fscil_demo.model.encoders.words import encode_descriptions
from fscil_demo.model.lrt.head import Head, blend_texts, propagation
from fscil_demo.model.method import (
    Borrowing,
    Classifier,
    Method,
    Progress,
    ProgressReport,
    TaughtClass,
    Verdict,
    no_progress,
)

DESCRIPTION_SENTENCES = 5
_CLASSES_AT_ONCE = 64


class Lrt(Method):
    """A fine-tuned CLIP image encoder. A later session appends class means and tunes only the new prompts."""

    def __init__(self, base: BaseCheckpoint) -> None:
        super().__init__(base)
        self._settings = base.manifest.settings
        self.head = Head.stored(base.tensors["graph_weights"], base.tensors["tau"], self._settings)

    def towers_on(self, spec: DeviceSpec) -> tuple[ImageTower, ...]:
        """Load the fine-tuned encoder."""
        from fscil_demo.model.encoders.networks import clip_image_encoder

        encoder = clip_image_encoder(self.base.manifest.encoders.clip, int(self._settings["image_size"]))
        return (self._trained_tower(encoder, encoder.size, spec),)

    def learn(
        self, supports: Sequence[TaughtClass], known: Sequence[TaughtClass] = (), progress: Progress = no_progress
    ) -> list[TaughtClass]:
        """Tune the new prompts against every class seen so far (Eq. 11)."""
        learned: list[TaughtClass] = []
        for start in range(0, len(supports), _CLASSES_AT_ONCE):
            learned += self._adapt(supports[start : start + _CLASSES_AT_ONCE], [*known, *learned], progress)
        return learned

    def classifier(self, taught: Sequence[TaughtClass]) -> Classifier:
        """Run the graph over all classes. The texts are stored, so no text is encoded."""
        return _Classifier(self.head, self._with_means(taught), self._texts(taught))

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _adapt(
        self, supports: Sequence[TaughtClass], known: Sequence[TaughtClass], progress: Progress
    ) -> list[TaughtClass]:
        settings, names = self._settings, [one.name for one in supports]
        progress(ProgressReport("Reading the words"))
        described = encode_descriptions(
            self.text, [(one.name, one.description) for one in supports], DESCRIPTION_SENTENCES
        )
        prompts = initial_prompts(self.text, len(names), int(settings["prompt_length"])).requires_grad_()
        means, old = self._with_means([*known, *supports]), self._texts(known)
        features = torch.cat([one.features for one in supports])
        labels = len(old) + torch.tensor(
            [row for row, one in enumerate(supports) for _ in one.features], dtype=torch.long
        )

        def texts() -> Tensor:
            return blend_texts(encode_prompts(self.text, names, prompts), described, settings["description_weight"])

        optimiser = torch.optim.Adam([prompts], settings["session_rate"])
        for _ in range(int(settings["session_steps"]) if len(features) else 0):
            loss = session_loss(self.head, features, labels, means, torch.cat([old, texts()]), settings)
            progress(ProgressReport("Tuning the prompt", loss.item()))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        with torch.no_grad():
            rows = zip(supports, prompts.detach(), texts(), strict=True)
            return [replace(one, learned={"prompt": prompt, "text": text}) for one, prompt, text in rows]

    def _texts(self, taught: Sequence[TaughtClass]) -> Tensor:
        return torch.vstack([self.base.tensors["texts"], *(one.learned["text"] for one in taught)])


def session_loss(
    head: Head, features: Tensor, labels: Tensor, means: Tensor, texts: Tensor, settings: Mapping[str, float]
) -> Tensor:
    """Return Eq. 11: cross-entropy on the text score, or with ``session_fused`` on the whole of Eq. 6.

    As printed, only new classes' photos take part, so the new texts gain by claiming every photo.
    With ``session_rehearsal``, each class's mean counts as one more photo of that class.
    """
    if settings["session_rehearsal"]:
        pictured = means.any(1).nonzero().flatten()
        features, labels = torch.cat([features, F.normalize(means[pictured], dim=-1)]), torch.cat([labels, pictured])
    if settings["session_fused"]:
        return F.cross_entropy(head.logits(features, means, texts), labels)
    return F.cross_entropy(head.scale * head.tau * features @ texts.T, labels)


class _Classifier(Classifier):
    def __init__(self, head: Head, means: Tensor, texts: Tensor) -> None:
        self._head, self._texts = head, texts
        self._centre, self._transferred = head.transfer(means, texts)
        # The graph leaves only a direction. For the map it gets the length of a usual offset.
        length = (F.normalize(means, dim=-1) - self._centre)[means.any(1)].norm(dim=1).median()
        self.prototypes = self._centre + length * self._transferred

    def score(self, features: Tensor) -> Verdict:
        text, picture = self._head.scores(features, self._centre, self._transferred, self._texts)
        return Verdict((text + picture).softmax(1), torch.ones(len(features)), text, picture)

    def borrowing(self, column: int) -> Borrowing | None:
        if not self._head.graph:
            return None
        # The nodes are centred, so what a row gives to all classes alike has no effect.
        row = propagation(self._texts)[column]
        others = torch.arange(len(row)) != column
        excess = row - row[others].mean()
        return Borrowing(others * excess / excess[column])
