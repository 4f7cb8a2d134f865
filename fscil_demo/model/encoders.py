"""The frozen encoders: one CLIP model, and any further image encoders from timm."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import open_clip
import timm
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors import SafetensorError
from torch import Tensor, nn

from fscil_demo.errors import FscilError
from fscil_demo.manifest import LOCAL, EncoderNames
from fscil_demo.model.device import choose_device, choose_dtype
from fscil_demo.model.text import TextTower
from fscil_demo.model.weights import weights_file

IMAGE_SIZE = 224
BATCH = 16


class ImageTower:
    """One image encoder with its own normalisation."""

    def __init__(self, network: nn.Module, mean: Sequence[float], std: Sequence[float], weights: Path) -> None:
        self.weights = weights
        self._network = network
        parameter = next(network.parameters())
        self._dtype = parameter.dtype
        self._mean, self._std = (255 * torch.tensor(v, device=parameter.device).view(3, 1, 1) for v in (mean, std))

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        """Turn (photos, 3, size, size) bytes into (photos, dim) unit features on the CPU."""
        scaled = (pixels.to(self._mean.device) - self._mean) / self._std
        return F.normalize(self._network(scaled.to(self._dtype)).float(), dim=-1).cpu()


@dataclass(frozen=True)
class Encoders:
    """The text tower and the image towers, of which CLIP's is the first."""

    text: TextTower
    towers: tuple[ImageTower, ...]

    def embed(self, photos: Sequence[Image.Image]) -> Tensor:
        """Return (photos, dim): each tower's unit feature, side by side."""
        batches = (to_pixels(photos[start : start + BATCH]) for start in range(0, len(photos), BATCH))
        return torch.cat([torch.cat([tower(pixels) for tower in self.towers], dim=1) for pixels in batches])


def to_pixels(photos: Sequence[Image.Image]) -> Tensor:
    """Return (photos, 3, size, size) bytes. Squeezed, not cropped: the object may be near an edge."""
    squares = [np.asarray(photo.resize((IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.BICUBIC)) for photo in photos]
    return torch.from_numpy(np.stack(squares)).permute(0, 3, 1, 2)


@functools.cache
def load_encoders(names: EncoderNames) -> Encoders:
    """Load the encoders once for the whole process. They never change, so everyone shares them."""
    try:
        # Building a network draws random numbers; the caller's own sequence should not move.
        with torch.random.fork_rng(devices=[]):
            text, visual = _load_clip(names.clip)
            return Encoders(text, (visual, *map(_load_vision, names.vision)))
    except SafetensorError as error:
        raise FscilError(
            f"An encoder's weights are damaged ({error}). "
            "Delete its folder in the Hugging Face cache (`hf cache ls` lists them) and try again."
        ) from error


def _load_clip(name: str) -> tuple[TextTower, ImageTower]:
    if name.startswith(LOCAL):
        architecture, settings = name, {}
        weights = weights_file(name, "open_clip_model.safetensors")
        clip = open_clip.create_model(name)
    else:
        architecture, _, tag = name.partition("/")
        settings = open_clip.get_pretrained_cfg(architecture, tag)
        if not settings.get("hf_hub"):
            raise FscilError(f"open_clip has no weights named {name!r}. Use a name such as {EncoderNames.clip}.")
        # open_clip only warns of this, and then computes other features from the same weights.
        if settings.get("quick_gelu") and not open_clip.get_model_config(architecture).get("quick_gelu"):
            raise FscilError(f"These weights were trained with QuickGELU. Use {architecture}-quickgelu/{tag}.")
        weights = weights_file(settings["hf_hub"].rstrip("/"), "open_clip_model.safetensors")
        clip = open_clip.create_model(architecture, pretrained=str(weights))
    if not isinstance(clip, open_clip.CLIP) or clip.attn_mask is None:
        raise FscilError(f"Prompts need CLIP's own causal text tower, which {name} lacks. Try {EncoderNames.clip}.")
    _freeze(clip)
    settings = clip.visual.preprocess_cfg | settings
    visual = ImageTower(clip.visual, settings["mean"], settings["std"], weights)
    return TextTower(clip, open_clip.get_tokenizer(architecture)), visual


def _load_vision(name: str) -> ImageTower:
    """Load one of timm's vision transformers."""
    if name.startswith(LOCAL):
        weights, source = weights_file(name, "model.safetensors"), {}
    elif name in timm.list_pretrained():
        weights = weights_file(f"timm/{name}", "model.safetensors")
        source = {"file": str(weights), "custom_load": False}
    else:
        raise FscilError(f"timm has no weights named {name!r}. Use a name such as {EncoderNames.vision[0]}.")
    options = {"pretrained": True, "pretrained_cfg_overlay": source, "img_size": IMAGE_SIZE, "num_classes": 0}
    try:
        network = timm.create_model(name, **options)  # type: ignore[arg-type]
    except TypeError as error:  # only transformers take an image size
        raise FscilError(f"{name} is not a vision transformer. Use one such as {EncoderNames.vision[0]}.") from error
    _freeze(network)
    settings = timm.data.resolve_model_data_config(network)
    return ImageTower(network, settings["mean"], settings["std"], weights)


def _freeze(network: nn.Module) -> None:
    device = choose_device()
    network.eval().requires_grad_(False).to(device, choose_dtype(device))
