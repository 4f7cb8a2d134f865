"""CLIP's text tower, opened up so that learned prompt vectors can sit among the words."""

from collections.abc import Sequence

import open_clip
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

_BATCH = 64


class TextTower:
    """Encodes texts without their padding. The tower is causal, so padding cannot affect the result."""

    def __init__(self, clip: open_clip.CLIP, tokenizer: open_clip.SimpleTokenizer) -> None:
        self.clip = clip
        self.tokenizer = tokenizer
        self.dim: int = clip.text_projection.shape[1]
        self.max_words: int = clip.context_length - 2  # in tokens, between the start and the end token

    def tokens(self, text: str) -> list[int]:
        """Return the text's tokens. A start or end token spelt out in the text is dropped."""
        return [token for token in self.tokenizer.encode(text) if token not in self.tokenizer.all_special_ids]

    def word_vectors(self, tokens: Sequence[int]) -> Tensor:
        """Return (tokens, width): what the tower reads for these tokens."""
        return self.clip.token_embedding.weight[list(tokens)].float()

    def encode_vectors(self, texts: Sequence[Tensor]) -> Tensor:
        """Encode texts given as (tokens, width) vectors, with gradients. Returns (texts, dim) unit features."""
        clip = self.clip
        start, end = self.word_vectors([self.tokenizer.sot_token_id, self.tokenizer.eot_token_id]).split(1)
        framed = [torch.cat([start, text.to(start.device), end]) for text in texts]
        padded = pad_sequence(framed, batch_first=True)  # (texts, length, width)
        length = padded.shape[1]
        hidden = (padded + clip.positional_embedding[:length]).to(clip.text_projection.dtype)
        hidden = clip.transformer(hidden, attn_mask=clip.attn_mask[:length, :length])
        ends = hidden[range(len(framed)), [len(text) - 1 for text in framed]]
        return F.normalize((clip.ln_final(ends) @ clip.text_projection).float(), dim=-1).cpu()

    @torch.no_grad()
    def encode(self, texts: Sequence[Sequence[int]]) -> Tensor:
        """Encode texts of at most ``max_words`` tokens. Returns (texts, dim) unit features."""
        vectors = [self.word_vectors(text) for text in texts]
        return torch.cat([self.encode_vectors(vectors[i : i + _BATCH]) for i in range(0, len(vectors), _BATCH)])
