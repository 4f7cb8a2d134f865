"""The base model and its files: ``model.json`` and ``model.safetensors``."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import safetensors.torch
from torch import Tensor

from fscil_demo.errors import FscilError
from fscil_demo.manifest import MANIFEST_FILE, Manifest, read_manifest
from fscil_demo.paths import writing

TENSORS_FILE = "model.safetensors"


@dataclass(frozen=True)
class BaseModel:
    """What the base session left. docs/formats.md lists the tensors."""

    manifest: Manifest
    tensors: Mapping[str, Tensor]

    @cached_property
    def fingerprint(self) -> str:
        """Tells base models apart, so that what one learned is never read by another."""
        return hashlib.sha256(self.manifest.model_dump_json().encode()).hexdigest()

    def part(self, name: str) -> dict[str, Tensor]:
        """Return the tensors named ``name.something``: one network's weights."""
        return {key.partition(".")[2]: tensor for key, tensor in self.tensors.items() if key.startswith(f"{name}.")}

    def part_digest(self, name: str) -> str:
        """Return what tells those weights from any others."""
        return digest(self.part(name))

    @classmethod
    def load(cls, folder: Path) -> "BaseModel":
        """Read a base model. Nothing is unpickled."""
        manifest, path = read_manifest(folder), folder / TENSORS_FILE
        try:
            content = path.read_bytes()
        except OSError as error:
            raise FscilError(f"Cannot read {path}: {error.strerror}. Copy or train the base model again.") from error
        if hashlib.sha256(content).hexdigest() != manifest.tensors_sha256:
            raise FscilError(f"{path} is damaged, or is another model's. Copy or train the base model again.")
        return cls(manifest, safetensors.torch.load(content))

    def save(self, folder: Path) -> None:
        """Write the model. The manifest goes last, so a half-written model never loads."""
        content = pack(self.tensors)
        manifest = self.manifest.model_copy(update={"tensors_sha256": hashlib.sha256(content).hexdigest()})
        with writing(folder / TENSORS_FILE) as path:
            path.write_bytes(content)
        with writing(folder / MANIFEST_FILE) as path:
            path.write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


def digest(tensors: Mapping[str, Tensor]) -> str:
    """Return a checksum of the tensors."""
    return hashlib.sha256(pack(tensors)).hexdigest()


def pack(tensors: Mapping[str, Tensor]) -> bytes:
    """Return the tensors in safetensors format."""
    return safetensors.torch.save({name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()})
