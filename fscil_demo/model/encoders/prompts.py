"""Per-class prompt tuning through the frozen text tower (LRT's Eq. 11)."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.model.encoders.text import TextTower, slots
from fscil_demo.model.encoders.words import name_tokens

PROMPT_LENGTH = 4  # learned vectors before the name, and as many after it
STEPS = 6
LEARNING_RATE = 0.002
_TEXT_SCALE = 50.0


def prompt_tokens(tower: TextTower, name: str, row: int, length: int) -> list[int]:
    """Return a name between the two halves of one row of the (classes, 2 * length, width) prompts."""
    return slots(2 * length * row, length) + name_tokens(tower, name) + slots(2 * length * row + length, length)


def encode_prompts(tower: TextTower, names: Sequence[str], prompts: Tensor) -> Tensor:
    """Return (classes, text dim) features of each name inside its (2 * length, width) prompt."""
    stop, length = tower.tokens("."), prompts.shape[1] // 2
    texts = [prompt_tokens(tower, name, row, length) + stop for row, name in enumerate(names)]
    return tower.encode_with(texts, prompts.flatten(0, 1))


def initial_prompts(tower: TextTower, classes: int, length: int = PROMPT_LENGTH) -> Tensor:
    """Return (classes, 2 * length, width): as much of "a photo of a" as fits before the name, and zeros."""
    words = tower.word_vectors(tower.tokens("a photo of a"))[-length:]
    return F.pad(words, (0, 0, length - len(words), length)).repeat(classes, 1, 1)


@torch.inference_mode(False)
@torch.enable_grad()
def tune_prompts(
    tower: TextTower,
    names: Sequence[str],
    texts: Tensor,
    own: Tensor,
    negatives: Tensor,
    head_start: Tensor,
    on_loss: Callable[[float], None],
) -> tuple[Tensor, Tensor]:
    """Tune each class's prompt so that its own photos outscore the negatives on the fused score.

    The classes share a batch but not a loss, so each gets the prompt that it would get alone.

    Args:
        texts: (classes, text dim), the untuned texts.
        own: (classes, text dim), the mean CLIP feature of each class's photos.
        negatives: (negatives, text dim), CLIP features of other things.
        head_start: (classes, negatives), the picture's logit for each negative less that for the
            class's own photos. It turns the text to the negatives that the picture gets wrong.
        on_loss: told the mean loss before each step, and after the last.

    Returns:
        The prompts, and (classes, text dim): how far they moved each text.
    """
    texts, own, negatives, head_start = (x.clone() for x in (texts, own, negatives, head_start))
    prompts = initial_prompts(tower, len(names)).requires_grad_()
    optimiser = torch.optim.Adam([prompts], LEARNING_RATE)
    for step in range(STEPS + 1):
        encoded = encode_prompts(tower, names, prompts)
        if step == 0:
            start = encoded.detach()
        tuned = texts + encoded - start
        margins = _TEXT_SCALE * (tuned @ negatives.T - (tuned * own).sum(1, keepdim=True)) + head_start
        losses = F.softplus(margins.logsumexp(1))
        on_loss(losses.mean().item())
        if step < STEPS:
            optimiser.zero_grad()
            losses.sum().backward()
            optimiser.step()
    return prompts.detach(), (encoded - start).detach()
