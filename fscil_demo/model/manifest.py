"""A base model's ``model.json``: what it is, readable without torch."""

import json
from dataclasses import dataclass
from pathlib import Path

import pydantic

from fscil_demo.errors import FscilError

FORMAT_VERSION = 1
MANIFEST_FILE = "model.json"
LOCAL = "local-dir:"  # open_clip's and timm's own prefix for a model in a folder


@dataclass(frozen=True)
class EncoderNames:
    """Encoders by name: open_clip's ``architecture/tag`` and timm's names, or ``local-dir:FOLDER``."""

    clip: str = "ViT-B-32-quickgelu/openai"
    vision: tuple[str, ...] = ("vit_small_patch14_dinov2.lvd142m",)


def has_patches(vision: str) -> bool:
    """Say whether things can be found with a timm encoder's patches. Finding is calibrated for DINOv2's."""
    return "dinov2" in vision.rpartition("/")[2]


class Manifest(pydantic.BaseModel, frozen=True, allow_inf_nan=False):
    """Everything in a base model that is not a tensor."""

    format_version: int = FORMAT_VERSION
    method: str
    encoders: EncoderNames
    classes: tuple[str, ...] = pydantic.Field(min_length=2)
    settings: dict[str, float]
    training_photos: int
    tensors_sha256: str = ""


def read_model_file(folder: Path, name: str) -> bytes:
    """Return one of a base model's files."""
    try:
        return (folder / name).read_bytes()
    except OSError as error:
        raise FscilError(
            f"No base model in {folder}: {name}: {error.strerror}. Give a folder made by `python -m trainer train`."
        ) from error


def read_manifest(folder: Path) -> Manifest:
    """Return the manifest of the base model in ``folder``."""
    return parse_manifest(read_model_file(folder, MANIFEST_FILE), str(folder))


def parse_manifest(content: bytes, where: str) -> Manifest:
    """Return the manifest, or refuse a damaged or newer one."""
    try:
        values = json.loads(content)
        if values["format_version"] > FORMAT_VERSION:
            raise FscilError(
                f"The base model in {where} has format version {values['format_version']}, and this FSCIL Demo reads "
                f"up to {FORMAT_VERSION}. Upgrade to open it."
            )
        manifest = Manifest.model_validate(values)
        manifest.model_dump_json()  # fails on half a surrogate pair, which JSON allows
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise FscilError(f"{MANIFEST_FILE} in {where} is damaged ({error}). Copy or train the model again.") from error
    return manifest
