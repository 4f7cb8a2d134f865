"""The frozen encoders. Each is loaded at first use, once for the whole process, and everyone shares it."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from fscil_demo.manifest import EncoderNames
from fscil_demo.model.device import choose_device, choose_dtype
from fscil_demo.model.text import TextTower

BATCH = 16


@dataclass(frozen=True)
class ImageTower:
    """One image encoder, ready to run."""

    key: str  # differs whenever the features would
    size: int
    run: Callable[[Tensor], Tensor]
    unit: bool = True  # whether features are scaled to length 1

    @classmethod
    def of(cls, network: nn.Module, key: str, size: int, unit: bool = True) -> "ImageTower":
        """Freeze a network of pixels, on the best device."""
        device = _freeze(network)
        return cls(key, size, lambda pixels: network(pixels.to(device)).float().cpu(), unit)

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        """Turn (photos, 3, size, size) bytes into (photos, dim) features on the CPU."""
        features = self.run(pixels)
        return F.normalize(features, dim=-1) if self.unit else features


def embed(towers: Sequence[ImageTower], photos: Sequence[Image.Image]) -> Tensor:
    """Return (photos, dim): each tower's feature, side by side."""
    features = []
    for start in range(0, len(photos), BATCH):
        pixels = {size: to_pixels(photos[start : start + BATCH], size) for size in {tower.size for tower in towers}}
        features.append(torch.cat([tower(pixels[tower.size]) for tower in towers], dim=1))
    return torch.cat(features)


def to_pixels(photos: Sequence[Image.Image], size: int) -> Tensor:
    """Return (photos, 3, size, size) bytes. Squeezed, not cropped: the object may be near an edge."""
    squares = [np.asarray(photo.resize((size, size), Image.Resampling.BICUBIC)) for photo in photos]
    return torch.from_numpy(np.stack(squares)).permute(0, 3, 1, 2)


@functools.cache
def load_towers(names: EncoderNames) -> tuple[ImageTower, ...]:
    """Return the image towers, of which CLIP's is the first."""
    from fscil_demo.model import networks

    encoders = [(networks.clip_image_encoder(names.clip), networks.clip_weights(names.clip))]
    encoders += [(networks.timm_image_encoder(name), networks.timm_weights(name)) for name in names.vision]
    return tuple(ImageTower.of(encoder, _file_key(weights), encoder.size) for encoder, weights in encoders)


@functools.cache
def load_text(clip: str) -> TextTower:
    """Return an open_clip model's text tower."""
    from fscil_demo.model import networks

    model = networks.load_clip(clip)
    del model.visual
    _freeze(model)
    return TextTower(model, networks.load_tokenizer(clip))


def _file_key(weights: Path) -> str:
    stat = weights.stat()
    identity = f"1 {weights.resolve()} {stat.st_size} {stat.st_mtime_ns}"
    return hashlib.blake2b(identity.encode(), digest_size=16).hexdigest()


def _freeze(network: nn.Module) -> torch.device:
    device = choose_device()
    network.eval().requires_grad_(False).to(device)
    dtype = choose_dtype(device)
    for module in network.modules():
        if not isinstance(module, nn.BatchNorm2d):  # its statistics need all their digits
            for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
                tensor.data = tensor.data.to(dtype) if tensor.is_floating_point() else tensor.data
    return device
