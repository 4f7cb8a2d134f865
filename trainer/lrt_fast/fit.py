"""Learning ``lrt-fast``'s settings by gradient descent on episodes."""

import random
from collections.abc import Mapping, Sequence, Set

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from fscil_demo.model.lrt_fast.base_classes import BaseClasses
from fscil_demo.model.lrt_fast.fusion import FusedClassifier
from fscil_demo.model.lrt_fast.settings import Number, Settings
from trainer.lrt_fast.episodes import Episode

_LEARNING_RATE = 0.03
_PULL = 0.002  # towards the starting settings, for those that the sessions say little about
_QUERIES = 120  # of each kind in a step
_REFUSAL_WEIGHT = 0.5
_TAUGHT_WEIGHT = 1.15  # refusing what was just taught is the failure that visitors mind most
# These may take either sign, and move in steps of this size. The rest are positive, and move by factors.
_SIGNED = {
    "trust_bias": 2.0,
    "side_bias": 2.0,
    "side_trusted": 2.0,
    "words_bias": 2.0,
    "reach_floor": 0.1,
    "reach_base_floor": 0.1,
    "taught_few_bias": 0.1,
}


def fit_settings(
    episodes: Sequence[Episode], start: Mapping[str, float], fixed: Set[str], epochs: int, rng: random.Random
) -> dict[str, float]:
    """Return the settings under which the sessions' answers and refusals are likeliest."""
    free = [name for name in start if name not in fixed]
    moves = torch.zeros(len(free), requires_grad=True)

    def moved() -> dict[str, Number]:
        return {**start} | {
            name: start[name] + _SIGNED[name] * move if name in _SIGNED else start[name] * move.exp()
            for name, move in zip(free, moves, strict=True)
        }

    order = [episode for _ in range(epochs) for episode in rng.sample(list(episodes), len(episodes))]
    optimiser = torch.optim.Adam([moves], _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, len(order))
    for episode in tqdm(order, desc="Learning the weights", unit="step"):
        loss = _loss(episode, Settings(**moved()), rng) + _PULL * moves.square().sum()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(moves, 1.0)
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        return {name: round(float(value), 4) for name, value in moved().items()}


def _loss(episode: Episode, settings: Settings, rng: random.Random) -> Tensor:
    tensors = episode.pool.method.base.tensors
    base = BaseClasses(tensors, settings, episode.pool.method.base_classes.metric)
    new, old, strange = (
        rng.sample(range(len(rows)), min(_QUERIES, len(rows)))
        for rows in (episode.queries, tensors["probes"], episode.strangers)
    )
    features = torch.cat([episode.queries[new], tensors["probes"][old].float(), episode.strangers[strange]])
    verdict = FusedClassifier(base, episode.taught).score(features)
    sizes = [len(new), len(old), len(strange)]
    new_scores, old_scores, _ = (verdict.probabilities + 1e-6).log().split(sizes)
    new_known, old_known, strange_known = verdict.known.clamp(1e-4, 1 - 1e-4).split(sizes)

    # Within the base domain every class counts alike, as in the protocol. People who teach things
    # from another domain mostly ask about those, so there the two sides are brought halfway to equal.
    new_share = 1 / (1 + (len(base.offsets) / len(episode.taught)) ** (0.5 if episode.pool.favour_new else 1))
    naming = new_share * F.nll_loss(new_scores, len(base.offsets) + episode.answers[new])
    naming = naming + (1 - new_share) * F.nll_loss(old_scores, tensors["probe_classes"][old])
    refusing = (
        -(_TAUGHT_WEIGHT * new_known.log().mean() + old_known.log().mean() + (1 - strange_known).log().mean()) / 2
    )
    return 2 * naming + _REFUSAL_WEIGHT * refusing
