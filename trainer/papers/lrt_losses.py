"""LRT's base-session losses, besides plain cross-entropy (Eq. 7 to 10)."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.model.encoders.prompts import prompt_tokens
from fscil_demo.model.encoders.text import TextTower

MIN_AREA, MAX_AREA = 0.4, 0.6


def joined_prompt(tower: TextTower, names: Sequence[str], pair: Sequence[int], length: int) -> list[int]:
    """Return the tokens of two classes' prompts in sequence (Eq. 7). Very long names are cut to fit."""
    room = (tower.max_words - 1) // 2 - length
    halves = (prompt_tokens(tower, names[row], row, length) for row in pair)
    return [token for half in halves for token in half[:-length][:room] + half[-length:]] + tower.tokens(".")


def draw_boxes(number: int, generator: torch.Generator) -> Tensor:
    """Return (number, 3): the left, top and side of squares that lie inside the unit square."""
    area, left, top = torch.rand(3, number, generator=generator)
    side = (MIN_AREA + (MAX_AREA - MIN_AREA) * area).sqrt()
    return torch.stack([left * (1 - side), top * (1 - side), side], dim=1)


def cut_mix(inside: Tensor, outside: Tensor, boxes: Tensor) -> Tensor:
    """Return (photos, 3, size, size): one photo within each box, and the other around it (Eq. 8)."""
    centres = (torch.arange(inside.shape[-1], device=inside.device) + 0.5) / inside.shape[-1]
    left, top, side = boxes.to(inside.device).T[..., None]
    across, down = ((centres >= start) & (centres < start + side) for start in (left, top))
    return torch.where((down[:, :, None] & across[:, None, :])[:, None], inside, outside)


def imagined_loss(mixed: Tensor, joined: Tensor, own: Tensor, scale: float) -> Tensor:
    """Return Eq. 9 as a mean: each (photos, dim) mixed feature must pick its ``own`` of the (pairs, dim) texts."""
    return F.cross_entropy(scale * mixed @ joined.T, own)


def margin_loss(cosines: Tensor, labels: Tensor, margin: float, scale: float) -> Tensor:
    """Return Eq. 10 as a mean: cross-entropy with ``margin`` added to the true class's angle."""
    own = cosines.gather(1, labels[:, None])
    widened = own * math.cos(margin) - (1 - own.square()).clamp_min(1e-6).sqrt() * math.sin(margin)
    # Past half a turn the cosine would rise again.
    widened = torch.where(own > -math.cos(margin), widened, own - margin * math.sin(margin))
    return F.cross_entropy(scale * cosines.scatter(1, labels[:, None], widened), labels)
