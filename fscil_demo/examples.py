"""The embedded example photos."""

from dataclasses import dataclass
from pathlib import Path

from fscil_demo.paths import EXAMPLES
from fscil_demo.photos import photo_files

_SHOTS = 3


@dataclass(frozen=True)
class Example:
    """A made-up object: photos to teach from, and one to try."""

    name: str
    photos: list[Path]
    query: Path


def load_examples() -> list[Example]:
    """Return one example for each class folder."""
    folders = {folder.name: photo_files(folder) for folder in sorted(EXAMPLES.iterdir()) if folder.is_dir()}
    return [Example(name, files[:_SHOTS], files[_SHOTS]) for name, files in folders.items()]
