"""The base model and its files: ``model.json`` and ``model.safetensors``."""

import contextlib
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from fscil_demo.errors import FscilError
from fscil_demo.model.manifest import MANIFEST_FILE, Manifest, parse_manifest, read_model_file
from fscil_demo.paths import writing

TENSORS_FILE = "model.safetensors"


@dataclass(frozen=True)
class BaseCheckpoint:
    """What the base session left. docs/formats.md lists the tensors."""

    manifest: Manifest
    tensors: Mapping[str, Tensor]

    @cached_property
    def fingerprint(self) -> str:
        """Tells base models apart, so that what one learned is never read by another."""
        return hashlib.sha256(self.manifest.model_dump_json().encode()).hexdigest()

    def changed(self, tensors: Mapping[str, Tensor] | None = None, **manifest: object) -> "BaseCheckpoint":
        """Return it with some tensors, and some fields of its manifest, replaced."""
        return BaseCheckpoint(self.manifest.model_copy(update=manifest), {**self.tensors, **(tensors or {})})

    def probes_of(self, name: str) -> Tensor:
        """Return (photos, dim): the features of a base class's held-out photos."""
        return self.tensors["probes"][self.tensors["probe_classes"] == self.manifest.classes.index(name)].float()

    def part(self, name: str) -> dict[str, Tensor]:
        """Return the tensors named ``name.something``: one network's weights."""
        return {key.partition(".")[2]: tensor for key, tensor in self.tensors.items() if key.startswith(f"{name}.")}

    def part_digest(self, name: str) -> str:
        """Return what tells those weights from any others."""
        return digest(self.part(name))

    @classmethod
    def load(cls, folder: Path) -> "BaseCheckpoint":
        """Read a base model. Nothing is unpickled."""
        return cls.parse(read_model_file(folder, MANIFEST_FILE), read_model_file(folder, TENSORS_FILE), str(folder))

    @classmethod
    def parse(cls, manifest_content: bytes, content: bytes, where: str) -> "BaseCheckpoint":
        """Return the base model whose two files hold these bytes."""
        manifest = parse_manifest(manifest_content, where)
        with contextlib.suppress(SafetensorError, KeyError):
            if hashlib.sha256(content).hexdigest() == manifest.tensors_sha256:
                return cls(manifest, safetensors.torch.load(content))
        raise FscilError(f"{TENSORS_FILE} in {where} is damaged, or is another model's. Copy or train the model again.")

    def files(self) -> dict[str, bytes]:
        """Return the two files by name. The manifest is last, so a half-written model never loads."""
        content = pack(self.tensors)
        manifest = self.manifest.model_copy(update={"tensors_sha256": hashlib.sha256(content).hexdigest()})
        return {TENSORS_FILE: content, MANIFEST_FILE: (manifest.model_dump_json(indent=2) + "\n").encode()}

    def save(self, folder: Path) -> None:
        """Write the model."""
        for name, content in self.files().items():
            with writing(folder / name) as path:
                path.write_bytes(content)


def digest(tensors: Mapping[str, Tensor]) -> str:
    """Return a checksum of the tensors."""
    return hashlib.sha256(pack(tensors)).hexdigest()


def pack(tensors: Mapping[str, Tensor]) -> bytes:
    """Return the tensors in safetensors format."""
    return safetensors.torch.save({name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()})
