"""Reading zip files within limits. Nothing is ever unpacked to the disk."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fscil_demo import limits
from fscil_demo.errors import FscilError

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError)


class Zip:
    """An open zip file."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._archive, self.name = archive, name
        self.files = {entry.filename.replace("\\", "/"): entry for entry in archive.infolist() if not entry.is_dir()}

    def read(self, file: str, most: int) -> bytes:
        """Return a file's bytes; of one over ``most``, just enough to show that."""
        try:
            with self._archive.open(self.files[file]) as stream:
                return stream.read(most + 1)
        except _DAMAGE as error:
            raise FscilError(
                f"Cannot read {file} in {self.name}: it is damaged or has a password ({error}). Make the zip again."
            ) from error


@contextmanager
def open_zip(path: str | os.PathLike[str], name: str = "", most_bytes: int | None = None) -> Iterator[Zip]:
    """Open a zip file, or refuse it at once.

    Args:
        name: what errors call it, if not by its path.
        most_bytes: a lower limit than usual on its unpacked size.
    """
    name, most_bytes = name or Path(path).name, most_bytes or limits.ZIP_BYTES
    try:
        # macOS writes UTF-8 names without marking them as such.
        archive = zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        raise FscilError(
            f"The file names in {name} are not in UTF-8. Unpack it and give the folder, or zip it with another tool."
        ) from None
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or "it is cut off, or is not a zip file"
        raise FscilError(f"Cannot read {name}: {reason}. Copy or make it again.") from error
    with archive:
        entries = archive.infolist()
        if len(entries) > limits.ZIP_FILES or sum(entry.file_size for entry in entries) > most_bytes:
            raise FscilError(
                f"{name} unpacks to over {most_bytes // 2**20:,} MB or {limits.ZIP_FILES:,} files. Split it up."
            )
        # These can swell a thousandfold in one read, past any limit.
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
            raise FscilError(f"{name} uses an unusual compression. Zip it again with the usual one, Deflate.")
        yield Zip(archive, name)
