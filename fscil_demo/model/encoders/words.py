"""A class's words as one text feature: its name in a few templates, and its description."""

import re
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.model.encoders.text import TextTower

TEMPLATES = ("a photo of a {}.", "a close-up photo of the {}.", "a blurry photo of a {}.", "a picture of my {}.")
# An article says what a thing is at its start; later sentences turn to its history.
MAX_SENTENCES = 8
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![a-z])|(?<=[。！？])")  # noqa: RUF001


def name_tokens(tower: TextTower, name: str) -> list[int]:
    """Return a name's tokens, with room left for a template or a prompt around them."""
    return tower.tokens(name.replace("_", " "))[: tower.max_words // 2]


def encode_names(tower: TextTower, names: Sequence[str], templates: Sequence[str] = TEMPLATES) -> Tensor:
    """Return (names, dim): the unit mean of each name's feature over the templates."""
    frames = [[tower.tokens(part) for part in template.split("{}")] for template in templates]
    texts = [before + name_tokens(tower, name) + after for name in names for before, after in frames]
    return F.normalize(tower.encode(texts).view(len(names), len(frames), -1).mean(1), dim=-1)


def encode_sentences(tower: TextTower, name: str, description: str, most: int = MAX_SENTENCES) -> Tensor:
    """Return (sentences, dim). Each sentence is led by the name, and one too long for CLIP is split, not cut."""
    lead = tower.tokens("a photo of a") + name_tokens(tower, name) + tower.tokens(",")
    room = tower.max_words - len(lead)
    sentences = [tower.tokens(sentence) for sentence in _SENTENCE_END.split(description)[:most]]
    pieces = [lead + tokens[i : i + room] for tokens in sentences for i in range(0, len(tokens), room)]
    return tower.encode(pieces[:most]) if pieces else torch.empty(0, tower.dim)


def encode_descriptions(tower: TextTower, classes: Sequence[tuple[str, str]], most: int = MAX_SENTENCES) -> Tensor:
    """Return (classes, dim): the unit mean of the sentences for each name and description; zeros for none."""
    return F.normalize(torch.stack([encode_sentences(tower, *words, most).sum(0) for words in classes]), dim=-1)
