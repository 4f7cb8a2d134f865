"""Fitting one judge."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fscil_demo.recognition.finding.judges import Judge

_UNITS, _STEPS, _RATE = 16, 600, 0.02
_RARE = 0.005  # so much of each clue's values is left outside its range, at each end


class Choice(NamedTuple):
    """Some options, of which one is right, or none."""

    clues: Tensor  # (options, clues)
    right: Tensor  # (options,): the probability of each; what is left of 1 is for none
    weight: float = 1


def fit(choices: Sequence[Choice], may_refuse: bool, decay: float = 2e-3) -> Judge:
    """Minimise the cross-entropy of a softmax over each choice's options, with a zero logit if it ``may_refuse``."""
    generator, every = torch.Generator().manual_seed(0), torch.cat([one.clues for one in choices])
    sizes, weights = (
        torch.tensor([len(one.right) for one in choices]),
        torch.tensor([float(one.weight) for one in choices]),
    )
    offered = torch.arange(int(sizes.max())) < sizes[:, None]
    right = pad_sequence([one.right for one in choices], batch_first=True)
    right = torch.cat([right, (1 - right.sum(1, keepdim=True)).clamp_min(0)], 1)
    shapes = ((_UNITS, every.shape[1]), (_UNITS,), (_UNITS,))
    parameters = [(0.2 * torch.randn(shape, generator=generator)).requires_grad_() for shape in shapes]
    judge = Judge(every.quantile(_RARE, 0), every.quantile(1 - _RARE, 0), *parameters)
    optimiser = torch.optim.Adam(parameters, _RATE, weight_decay=decay)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS)
    for _ in range(_STEPS):
        logits = torch.full(offered.shape, -50.0).masked_scatter(offered, judge(every))
        losses = F.cross_entropy(F.pad(logits, (0, 1), value=0 if may_refuse else -50), right, reduction="none")
        optimiser.zero_grad()
        (losses @ weights / weights.sum()).backward()
        optimiser.step()
        schedule.step()
    return Judge(*(tensor.detach() for tensor in vars(judge).values()))
