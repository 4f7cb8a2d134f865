"""Files that are read only when they are needed, wherever they are: on the disk, in an archive or in memory."""

import functools
import io
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

from fscil_demo import limits
from fscil_demo.errors import FscilError

HIDDEN = "hidden, or added by the system"
_SYSTEM_NAMES = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini", "icon\r"}


@dataclass(frozen=True)
class File:
    """Two are equal if they have the same name in the same folder or archive."""

    name: str  # with forward slashes, from the top of that folder or archive
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]] = field(compare=False, repr=False)
    origin: str = ""

    @classmethod
    def on_disk(cls, path: str | os.PathLike[str], name: str = "") -> "File":
        """Return the file at this path, under its own name or another."""
        path = os.fspath(path)
        size = Path(path).stat().st_size if os.path.isfile(path) else 0
        return cls(name or Path(path).name, size, lambda: Path(path).open("rb"), path)

    @classmethod
    def in_memory(cls, content: bytes, name: str) -> "File":
        """Return these bytes as a file."""
        return cls(name, len(content), functools.partial(io.BytesIO, content))

    @property
    def path(self) -> PurePosixPath:
        """Its name, in parts."""
        return PurePosixPath(self.name)

    def read(self, most: int = limits.PHOTO_BYTES) -> bytes:
        """Return its bytes; of a file over ``most``, just enough to show that."""
        try:
            with self.open() as stream:
                return stream.read(min(most, self.size or most) + 1)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise FscilError(f"Cannot read {self.origin}: {reason}. Give the path of a photo file.") from error


def is_system_file(name: str) -> bool:
    """Say whether a path is hidden, or is what systems and archivers add."""
    return any(part.startswith((".", "~$")) or part.lower() in _SYSTEM_NAMES for part in PurePosixPath(name).parts)


def walk(folder: Path, skip: Callable[[str, str], None]) -> Iterator[File]:
    """Yield the files at any depth. Links are followed last, and never to a folder that was seen or lies above.

    Args:
        skip: is told the name of each folder that is passed over, and why.
    """
    seen, links = {*folder.resolve().parents}, [(folder, "")]

    def inside(place: Path, prefix: str) -> Iterator[File]:
        if (real := place.resolve()) in seen:
            return skip(prefix, "a link to a folder that is read already, or that lies above")
        seen.add(real)
        try:
            entries = sorted(os.scandir(place), key=lambda entry: entry.name)
        except OSError as error:
            raise FscilError(f"Cannot read the folder {place}: {error.strerror}.") from error
        if prefix and not entries:
            skip(prefix, "an empty folder")
        for entry in entries:
            name = prefix + entry.name
            if os.path.isfile(entry):
                yield File.on_disk(entry, name)
            elif not os.path.isdir(entry):
                skip(name, "a broken link, or not a file")
            elif is_system_file(entry.name):
                skip(f"{name}/", HIDDEN)
            elif entry.is_symlink():
                links.append((Path(entry), f"{name}/"))
            else:
                yield from inside(Path(entry), f"{name}/")

    for start in links:  # it grows meanwhile
        yield from inside(*start)
