"""Pretrained networks by name, in float32 on the CPU. Importing open_clip and timm takes seconds: do it late."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import open_clip
import timm
import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn

from fscil_demo.errors import FscilError
from fscil_demo.model.encoders.weights import weights_file
from fscil_demo.model.manifest import LOCAL, EncoderNames, has_patches

TIMM_SIZE = 224
_TOKENIZER_FILES = ("open_clip_config.json", "tokenizer.json", "tokenizer_config.json")


class ImageEncoder(nn.Module):
    """A network behind its own normalisation."""

    def __init__(self, network: nn.Module, mean: Sequence[float], std: Sequence[float], size: int) -> None:
        super().__init__()
        self.network, self.size, self._normalisation = network, size, [mean, std]

    def forward(self, pixels: Tensor) -> Tensor:
        """Turn (photos, 3, size, size) values from 0 to 255 into (photos, dim) features."""
        mean, std = 255 * torch.tensor(self._normalisation, device=pixels.device).view(2, 3, 1, 1)
        return self.network(((pixels - mean) / std).to(next(self.network.parameters()).dtype)).float()


class WithPatches(nn.Module):
    """Makes a timm transformer take pixels of any size, and give its usual feature and then each patch's."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        """Turn (photos, 3, height, width) into (photos, 1 + patches, dim)."""
        network, (rows, columns) = self.network, self.network.patch_embed.grid_size
        patches = network.patch_embed.proj(pixels)
        positions = network.pos_embed[:, -rows * columns :].mT.unflatten(2, (rows, columns))
        patches = patches + F.interpolate(positions, patches.shape[2:], mode="bilinear")
        first = network.cls_token + (0 if network.no_embed_class else network.pos_embed[:, :1])
        prefix = first if network.reg_token is None else torch.cat([first, network.reg_token], 1)
        tokens = torch.cat([prefix.expand(pixels.shape[0], -1, -1), patches.flatten(2).mT], 1)
        tokens = network.norm(network.blocks(tokens))
        return torch.cat([network.forward_head(tokens)[:, None], tokens[:, network.num_prefix_tokens :]], 1)


def clip_repository(name: str) -> str:
    """Return where the weights of open_clip's ``architecture/tag`` are."""
    return name if name.startswith(LOCAL) else _clip_settings(name)["hf_hub"].rstrip("/")


def clip_weights(name: str) -> Path:
    """Return those weights."""
    return weights_file(clip_repository(name), "open_clip_model.safetensors")


def timm_weights(name: str) -> Path:
    """Return the weights of a timm model."""
    if not name.startswith(LOCAL) and name not in timm.list_pretrained():
        raise FscilError(f"timm has no weights named {name!r}. Use a name such as {EncoderNames.vision[0]}.")
    return weights_file(name if name.startswith(LOCAL) else f"timm/{name}", "model.safetensors")


def load_clip(name: str, **options: Any) -> Any:
    """Return an open_clip model."""
    weights = clip_weights(name)
    with _building(name):
        if name.startswith(LOCAL):
            return open_clip.create_model(name, **options).eval()
        return open_clip.create_model(name.partition("/")[0], pretrained=str(weights), **options).eval()


def load_tokenizer(name: str) -> Any:
    """Return an open_clip model's tokenizer."""
    source = name if name.startswith(LOCAL) else name.partition("/")[0]
    if source != name and open_clip.get_model_config(source)["text_cfg"].get("hf_tokenizer_name"):
        # From a folder, since `transformers` would ask the Hub for files that these repositories lack.
        files = [weights_file(clip_repository(name), file) for file in _TOKENIZER_FILES]
        source = LOCAL + str(files[0].parent)
    with _building(name):
        return open_clip.get_tokenizer(source)


def clip_image_encoder(name: str, size: int | None = None) -> ImageEncoder:
    """Return an open_clip model's image encoder, at its own image size or at another."""
    visual = load_clip(name).visual
    settings = visual.preprocess_cfg | ({} if name.startswith(LOCAL) else _clip_settings(name))
    own_size = int(torch.tensor(visual.image_size).max())
    if size and size != own_size:
        if isinstance(visual, open_clip.model.ModifiedResNet):  # open_clip resizes only a transformer's positions
            positions = resample_abs_pos_embed(visual.attnpool.positional_embedding[None], [size // 32] * 2)
            visual.attnpool.positional_embedding = nn.Parameter(positions[0])
        else:
            visual = load_clip(name, force_image_size=size).visual
    return ImageEncoder(visual, settings["mean"], settings["std"], size or own_size)


def timm_image_encoder(name: str, size: int = TIMM_SIZE, pretrained: bool = True) -> ImageEncoder:
    """Return one of timm's vision transformers."""
    weights, options = timm_weights(name) if pretrained else None, dict[str, Any]()
    if weights and not name.startswith(LOCAL):
        options["pretrained_cfg_overlay"] = {"file": str(weights), "custom_load": False}
    try:
        with _building(name):
            network = timm.create_model(name, pretrained, img_size=size, num_classes=0, **options).eval()
    except TypeError as error:  # only transformers take an image size
        raise FscilError(f"{name} is not a vision transformer. Use one such as {EncoderNames.vision[0]}.") from error
    settings = timm.data.resolve_model_data_config(network)
    return ImageEncoder(network, settings["mean"], settings["std"], size)


def image_encoder(kind: str, name: str) -> ImageEncoder:
    """Return an image encoder of either kind, "clip" or "timm", as it was pretrained."""
    encoder = clip_image_encoder(name) if kind == "clip" else timm_image_encoder(name)
    if kind == "timm" and has_patches(name):
        encoder.network = WithPatches(encoder.network)
    return encoder


def image_weights(kind: str, name: str) -> Path:
    """Return that encoder's weights."""
    return clip_weights(name) if kind == "clip" else timm_weights(name)


def _clip_settings(name: str) -> dict[str, Any]:
    architecture, _, tag = name.partition("/")
    settings = open_clip.get_pretrained_cfg(architecture, tag)
    if not settings.get("hf_hub"):
        raise FscilError(f"open_clip has no weights named {name!r}. Use a name such as {EncoderNames.clip}.")
    # open_clip only warns of this, and then computes other features from the same weights.
    if settings.get("quick_gelu") and not open_clip.get_model_config(architecture).get("quick_gelu"):
        raise FscilError(f"These weights were trained with QuickGELU. Use {architecture}-quickgelu/{tag}.")
    return dict(settings)


@contextmanager
def _building(name: str) -> Iterator[None]:
    try:
        # Building a network draws random numbers; the caller's own sequence should not move.
        with torch.random.fork_rng(devices=[]):
            yield
    except SafetensorError as error:
        raise FscilError(
            f"The weights of {name} are damaged ({error}). "
            "Delete their folder in the Hugging Face cache (`hf cache ls` lists them) and try again."
        ) from error
    except ModuleNotFoundError as error:
        raise FscilError(f"{name} needs another package. Install it: pip install {error.name}") from error
