"""The frozen encoders. Each is loaded at first use, once for the whole process, and everyone shares it."""

import functools
import hashlib
import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from fscil_demo.model.encoders.device import DeviceSpec, choose_device_spec
from fscil_demo.model.encoders.text import TextTower
from fscil_demo.model.manifest import EncoderNames

BATCH = 16
PATCH = 14  # pixels on a side of DINOv2's
_PIXELS_VERSION = 1  # raise it when a photo would get other pixels, so that cached features are not reused
_MEASURED_AT_INT8 = (EncoderNames.clip, *EncoderNames.vision)
_LOADING_IMAGES, _LOADING_TEXT = threading.Lock(), threading.Lock()


@dataclass(frozen=True)
class ImageTower:
    """One image encoder, ready to run."""

    key: str  # differs whenever the features would
    size: int
    start: Callable[[Tensor], Iterable[Tensor]]  # sets to work on pixels; the result yields their features
    unit: bool = True  # whether features are scaled to length 1

    @classmethod
    def of(cls, network: nn.Module, key: str, size: int, spec: DeviceSpec, unit: bool = True) -> "ImageTower":
        """Freeze a network of pixels."""
        network = _frozen(network, spec)
        return cls(key, size, lambda pixels: [network(pixels.to(spec.device))], unit)

    def __call__(self, pixels: Tensor) -> Tensor:
        """Turn (photos, 3, size, size) bytes into (photos, dim) features on the CPU."""
        return self.finish(self.start(pixels)).features

    def finish(self, parts: Iterable[Tensor], aspect: float = 1) -> "Embedding":
        """Wait for what was started, on pixels whose width was ``aspect`` times their height."""
        output = torch.cat([*parts]).float().cpu()
        output = F.normalize(output, dim=-1) if self.unit else output
        if output.ndim == 2:
            return Embedding(output, None)
        rows = round(math.sqrt((output.shape[1] - 1) / aspect))
        return Embedding(output[:, 0].clone(), output[:, 1:].unflatten(1, (rows, -1)))

    def look(self, photos: Sequence[Image.Image], rows: int, columns: int) -> tuple[Tensor, Tensor]:
        """Return the photos' features and so many patches of each. The tower must have patches."""
        features, patches = self.finish(self.start(to_pixels(photos, (columns * PATCH, rows * PATCH))), columns / rows)
        assert patches is not None
        return features, patches


class Embedding(NamedTuple):
    """What the encoders make of some photos."""

    features: Tensor  # (photos, dim)
    patches: Tensor | None  # (photos, rows, columns, patch dim) unit vectors, if a tower has them


def embed(towers: Sequence[ImageTower], photos: Sequence[Image.Image]) -> Tensor:
    """Return (photos, dim): each tower's feature, side by side. A photo's does not depend on the others."""
    batches = (embed_batch(towers, photos[first : first + BATCH]) for first in range(0, len(photos), BATCH))
    return torch.cat([torch.cat([each.features for each in batch], dim=1) for batch in batches])


def embed_batch(towers: Sequence[ImageTower], photos: Sequence[Image.Image]) -> list[Embedding]:
    """Run the towers side by side on a few photos."""
    pixels = {size: to_pixels(photos, size) for size in {tower.size for tower in towers}}
    started = [(tower, tower.start(pixels[tower.size])) for tower in towers]
    return [tower.finish(parts) for tower, parts in started]


def to_pixels(photos: Sequence[Image.Image], size: int | tuple[int, int]) -> Tensor:
    """Return (photos, 3, height, width) bytes. Squeezed, not cropped: the object may be near an edge."""
    shape = (size, size) if isinstance(size, int) else size
    squeezed = [np.asarray(photo.resize(shape, Image.Resampling.BICUBIC)) for photo in photos]
    return torch.from_numpy(np.stack(squeezed)).permute(0, 3, 1, 2)


def load_towers(names: EncoderNames, spec: DeviceSpec | None = None) -> tuple[ImageTower, ...]:
    """Return the image towers, of which CLIP's is the first."""
    encoders = [("clip", names.clip), *(("timm", name) for name in names.vision)]
    with _LOADING_IMAGES:
        return tuple(_load_tower(kind, name, spec or choose_device_spec()) for kind, name in encoders)


def load_text(clip: str, float32: bool = False) -> TextTower:
    """Return an open_clip model's text tower. It is never in float16, where prompts' gradients would vanish."""
    spec = choose_device_spec()
    with _LOADING_TEXT:
        return _load_text(
            clip, DeviceSpec(spec.device, torch.float32 if float32 or spec.dtype == torch.float16 else spec.dtype)
        )


@functools.cache
def _load_tower(kind: str, name: str, spec: DeviceSpec) -> ImageTower:
    if spec.int8 and name in _MEASURED_AT_INT8:
        from fscil_demo.model.encoders import int8

        path = int8.converted_file(kind, name, download=lambda: _networks().image_weights(kind, name))
        return ImageTower(_file_key(path), *int8.open_session(path))
    encoder = _networks().image_encoder(kind, name)
    return ImageTower.of(encoder, _file_key(_networks().image_weights(kind, name)), encoder.size, spec)


@functools.cache
def _load_text(clip: str, spec: DeviceSpec) -> TextTower:
    model = _networks().load_clip(clip)
    del model.visual
    return TextTower(_frozen(model, spec), _networks().load_tokenizer(clip))


def _networks() -> ModuleType:
    from fscil_demo.model.encoders import networks  # open_clip and timm take seconds to import

    return networks


def _file_key(weights: Path) -> str:
    stat = weights.stat()
    identity = f"{_PIXELS_VERSION} {weights.resolve()} {stat.st_size} {stat.st_mtime_ns}"
    return hashlib.blake2b(identity.encode(), digest_size=16).hexdigest()


def _frozen(network: nn.Module, spec: DeviceSpec) -> nn.Module:
    for module in network.eval().requires_grad_(False).modules():
        if not isinstance(module, nn.BatchNorm2d):  # its statistics need all their digits
            for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
                tensor.data = tensor.data.to(spec.dtype) if tensor.is_floating_point() else tensor.data
    return network.to(spec.device)
