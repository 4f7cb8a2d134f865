"""The usual way to add a class, for comparison: go on training the network, on the new photos alone."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.model.checkpoint import BaseCheckpoint

EPOCHS, LEARNING_RATE = 50, 0.001  # Adam's usual rate
_SCALE = 16.0


@torch.enable_grad()
def naive_fine_tune(base: BaseCheckpoint, photos: Tensor, query: Tensor) -> tuple[float, float, bool]:
    """Train a network's last two layers on (photos, dim) features of one new class.

    The first layer starts as the identity, and the second as the base classes' means with one empty
    row. The layers below stay frozen, since the base model keeps only features of its held-out photos.

    Returns:
        Its base accuracy before and after, and whether it then takes the (dim,) query for the new class.
    """
    means = F.normalize(base.tensors["means"], dim=-1)
    layers = torch.eye(means.shape[1]).requires_grad_(), F.pad(means, (0, 0, 0, 1)).requires_grad_()

    def logits(features: Tensor) -> Tensor:
        return _SCALE * F.normalize(features.float(), dim=-1) @ layers[0] @ layers[1].T

    def base_accuracy() -> float:
        return (logits(base.tensors["probes"]).argmax(1) == base.tensors["probe_classes"]).double().mean().item()

    before, optimiser = base_accuracy(), torch.optim.Adam(layers, LEARNING_RATE, fused=True)
    for _ in range(EPOCHS):
        optimiser.zero_grad()
        F.cross_entropy(logits(photos), torch.full((len(photos),), len(means))).backward()
        optimiser.step()
    return before, base_accuracy(), int(logits(query).argmax()) == len(means)
