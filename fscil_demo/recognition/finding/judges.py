"""The three small networks that weigh finding's named clues. ``python -m trainer.finding`` fits them."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.paths import ASSETS

WEIGHTS_FILE = ASSETS / "finding.safetensors"
Task = Literal["locate", "propose", "name"]


@dataclass(frozen=True)
class Judge:
    """One hidden layer, from clues to a logit."""

    low: Tensor  # (clues,): a clue is held to the range that the fit has seen, and scaled from -2 to 2 within it
    high: Tensor
    hidden: Tensor  # (units, clues)
    bias: Tensor  # (units,)
    output: Tensor  # (units,)

    def __call__(self, clues: Tensor) -> Tensor:
        """Turn (..., clues) into (...) logits."""
        scaled = 4 * ((clues - self.low) / (self.high - self.low).clamp_min(1e-6)).clamp(0, 1) - 2
        return F.gelu(F.linear(scaled, self.hidden, self.bias)) @ self.output


def judged(task: Task, clues: Sequence[Tensor]) -> Tensor:
    """Return the logits for clues that each have the same shape."""
    return judges()[task](torch.stack([*clues], -1))


@functools.cache
def judges() -> dict[str, Judge]:
    """Return the judge of each task."""
    parts: dict[str, dict[str, Tensor]] = {}
    for key, tensor in safetensors.torch.load(WEIGHTS_FILE.read_bytes()).items():
        task, name = key.split(".")
        parts.setdefault(task, {})[name] = tensor
    return {task: Judge(**tensors) for task, tensors in parts.items()}


def packed(fitted: Mapping[str, Judge]) -> bytes:
    """Return the content of a weights file."""
    return safetensors.torch.save(
        {f"{task}.{name}": tensor for task in fitted for name, tensor in vars(fitted[task]).items()}
    )
