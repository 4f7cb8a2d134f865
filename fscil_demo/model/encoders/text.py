"""CLIP's text tower, opened up so that learned prompt vectors can sit among the words."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.errors import FscilError
from fscil_demo.model.manifest import EncoderNames

_BATCH = 64


def slots(first: int, number: int) -> list[int]:
    """Return the tokens that stand for these rows of the learned vectors."""
    return [~row for row in range(first, first + number)]


class TextTower:
    """Encodes texts given as tokens. Padding cannot affect a causal tower, so there it is left out."""

    def __init__(self, clip: Any, tokenizer: Any) -> None:
        self.clip, self.tokenizer = clip, tokenizer
        self._text = text = getattr(clip, "text", clip)
        special = getattr(text, "cls_emb", None) is not None or getattr(text, "use_pad_mask", False)
        if special or not hasattr(text, "positional_embedding"):
            raise FscilError(
                "Prompts need one of open_clip's own text transformers, and this model has another kind. "
                f"Try {EncoderNames.clip}."
            )
        self._pool = text.text_pool_type if text is clip else text.pool_type
        self.trims = text.attn_mask is not None and self._pool in ("argmax", "eos")
        # Tokenizers differ in what they put around a text; one word shows it.
        *framed, self._pad = tokenizer(["a"])[0].tolist()
        word = framed.index(self.tokens("a")[0])
        self._start, self._end = framed[:word], framed[word + 1 : word + 2]
        self.max_words: int = text.context_length - len(self._start) - 1  # in tokens
        self.dim: int = self._project(text.positional_embedding[:1]).shape[1]

    def tokens(self, text: str) -> list[int]:
        """Return the text's tokens. A start or end token spelt out in the text is dropped."""
        return [token for token in self.tokenizer.encode(text) if token not in self.tokenizer.all_special_ids]

    def word_vectors(self, tokens: Sequence[int]) -> Tensor:
        """Return (tokens, width): what the tower reads for these tokens."""
        return self._text.token_embedding.weight[list(tokens)].float().cpu()

    def encode_with(self, texts: Sequence[Sequence[int]], learned: Tensor) -> Tensor:
        """Encode texts in which ``slots`` stand for rows of the (rows, width) ``learned``, with gradients.

        Returns:
            (texts, dim) unit features, on the device of ``learned``.
        """
        device = self._text.positional_embedding.device.type
        # In float16, which a training run may have turned on around this, the prompts' gradients would vanish.
        in_float16 = torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device) == torch.float16
        with torch.autocast(device, enabled=False) if in_float16 else nullcontext():
            return self._forward(texts, learned)

    def _forward(self, texts: Sequence[Sequence[int]], learned: Tensor) -> Tensor:
        tower = self._text
        framed = [[*self._start, *text, *self._end] for text in texts]
        length = max(map(len, framed)) if self.trims else tower.context_length
        positions = tower.positional_embedding[:length]
        tokens = torch.tensor([text + [self._pad] * (length - len(text)) for text in framed], device=positions.device)
        words = tower.token_embedding(tokens.clamp_min(0)).float()
        if len(learned):
            words = torch.where(tokens[..., None] < 0, F.embedding((~tokens).clamp_min(0), learned.to(words)), words)
        mask = None if tower.attn_mask is None else tower.attn_mask[:length, :length].to(positions.dtype)
        hidden = tower.transformer((words + positions).to(positions.dtype), attn_mask=mask)
        places = [{"first": 0, "last": length - 1}.get(self._pool, len(text) - 1) for text in framed]
        return F.normalize(self._project(hidden[range(len(framed)), places]).float(), dim=-1).to(learned.device)

    @torch.no_grad()
    def encode(self, texts: Sequence[Sequence[int]]) -> Tensor:
        """Encode texts of at most ``max_words`` tokens. Returns (texts, dim) unit features."""
        starts = range(0, len(texts), _BATCH)
        return torch.cat([self.encode_with(texts[start : start + _BATCH], torch.empty(0)) for start in starts])

    def _project(self, pooled: Tensor) -> Tensor:
        pooled, projection = self._text.ln_final(pooled), self._text.text_projection
        if projection is None:
            return pooled
        return pooled @ projection if isinstance(projection, Tensor) else projection(pooled)
