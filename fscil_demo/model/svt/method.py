"""SV-T, the Semantic-visual Guided Transformer, after its CEC or LIMIT stage. Later sessions train nothing."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fscil_demo.model.checkpoint import BaseCheckpoint
from fscil_demo.model.encoders.device import DeviceSpec
from fscil_demo.model.encoders.towers import ImageTower
from fscil_demo.model.method import Classifier, Method, Progress, TaughtClass, Verdict, no_progress
from fscil_demo.model.svt.attention import AttentionBlock

_PAIRS_AT_ONCE = 20_000  # of a photo and a class; each holds a vector


class VisualEncoder(nn.Module):
    """z_v: an MLP on the mean of a transformer's last tokens."""

    def __init__(self, name: str, size: int, pretrained: bool) -> None:
        from fscil_demo.model.encoders.networks import timm_image_encoder

        super().__init__()
        # The final norm stays before the pooling, where the pretrained weights have it.
        self.backbone = timm_image_encoder(name, size, pretrained)
        self.backbone.network.global_pool = "avg"  # type: ignore[assignment]
        self.size, self.dim = size, int(self.backbone.network.num_features)  # type: ignore[arg-type]
        # Residual and starting at zero, so that training begins from the pretrained features.
        last = nn.Linear(self.dim, self.dim)
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        self.mlp = nn.Sequential(nn.Linear(self.dim, self.dim), nn.GELU(), last)

    def forward(self, pixels: Tensor) -> Tensor:
        """Return (photos, dim), not normalised."""
        pooled = self.backbone(pixels)
        return pooled + self.mlp(pooled.to(next(self.mlp.parameters()).dtype))


class Svt(Method):
    """Every class vector is a class mean, adjusted by the attention block."""

    needs_photos = True

    def __init__(self, base: BaseCheckpoint) -> None:
        super().__init__(base)
        with torch.device("meta"):
            self._block = AttentionBlock(base.tensors["means"].shape[1])
        self._block.load_state_dict(base.part("block"), assign=True)
        self._block.requires_grad_(False)

    def towers_on(self, spec: DeviceSpec) -> tuple[ImageTower, ...]:
        """Load the fine-tuned encoder."""
        manifest = self.base.manifest
        encoder = VisualEncoder(manifest.encoders.vision[0], int(manifest.settings["image_size"]), pretrained=False)
        return (self._trained_tower(encoder, encoder.size, spec, unit=False),)

    def learn(
        self, supports: Sequence[TaughtClass], known: Sequence[TaughtClass] = (), progress: Progress = no_progress
    ) -> list[TaughtClass]:
        """There is nothing to learn beyond the features."""
        self._require_photos(supports)
        return list(supports)

    def classifier(self, taught: Sequence[TaughtClass]) -> Classifier:
        """Append the taught classes' means."""
        return _Classifier(self._block, self._with_means(taught))


class _Classifier(Classifier):
    def __init__(self, block: AttentionBlock, prototypes: Tensor) -> None:
        self._block, self.prototypes = block, prototypes

    def score(self, features: Tensor) -> Verdict:
        batches = features.split(max(1, _PAIRS_AT_ONCE // len(self.prototypes)))
        logits = torch.cat([self._block(batch, self.prototypes) for batch in batches])
        return Verdict(logits.softmax(1), torch.ones(len(features)), picture=logits)
