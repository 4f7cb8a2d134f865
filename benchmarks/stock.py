"""The baseline: open_clip's ViT-B/32 in float32 with its own preprocessing, as CLIP demos run it.

As a script, it is the stock way to get one answer: ``python -m benchmarks.stock PHOTO``.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import open_clip
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

STEPS = 20
_ARCHITECTURE, _BATCH = "ViT-B-32-quickgelu", 32


class Stock:
    """Zero-shot CLIP over some names, whose texts are encoded once."""

    def __init__(self, names: Sequence[str], device: str = "cpu") -> None:
        self._device = device
        self._clip, _, self._preprocess = open_clip.create_model_and_transforms(_ARCHITECTURE, "openai", device=device)
        self._clip.eval().requires_grad_(False)
        self._tokenizer = open_clip.get_tokenizer(_ARCHITECTURE)
        self._texts = self._clip.encode_text(self._tokenizer(list(names)).to(device), normalize=True)

    @torch.no_grad()
    def embed(self, files: Sequence[Path]) -> Tensor:
        """Return (files, dim), in batches."""
        batches = (files[start : start + _BATCH] for start in range(0, len(files), _BATCH))
        pixels = (torch.stack([self._preprocess(Image.open(file)) for file in batch]) for batch in batches)
        return torch.cat([self._clip.encode_image(each.to(self._device), normalize=True) for each in pixels])

    def predict(self, files: Sequence[Path]) -> list[list[float]]:
        """Return each file's probabilities."""
        return (100 * self.embed(files) @ self._texts.T).softmax(1).tolist()

    def enroll(self, name: str, files: Sequence[Path]) -> float:
        """Embed the photos, and take Adam steps on the new class's 77-token prompt alone. Returns the last loss."""
        clip, features = self._clip, self.embed(files)
        tokens = self._tokenizer([f"x x x x {name} x x x x."]).to(self._device)
        end, words = int(tokens.argmax()), clip.token_embedding(tokens)
        prompt = torch.zeros(8, words.shape[2], device=self._device, requires_grad=True)
        places, optimiser = [*range(1, 5), *range(end - 5, end - 1)], torch.optim.Adam([prompt], 0.01)
        for _ in range(STEPS):
            filled = words.clone()
            filled[0, places] = prompt
            hidden = clip.ln_final(clip.transformer(filled + clip.positional_embedding, attn_mask=clip.attn_mask))
            text = F.normalize(hidden[:, end] @ clip.text_projection, dim=-1)
            loss = -(100 * features @ torch.cat([self._texts, text]).T).log_softmax(1)[:, -1].mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return loss.item()


if __name__ == "__main__":
    print(Stock(["a cat", "a dog"]).predict([Path(sys.argv[1])]))
