"""Reading zip files within limits. Nothing is ever unpacked to the disk."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fscil_demo import limits
from fscil_demo.errors import FscilError

_ENTRY_MARK = b"PK\x01\x02"
_ENTRY_BYTES = 400  # far above the mean, with a long name
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError)


class _CrowdedError(Exception):
    pass


class _Counting(io.BufferedReader):
    """``zipfile`` reads the whole list of entries at once, and makes an object of each before they can be counted."""

    counting = True

    def read(self, size: int | None = -1) -> bytes:
        if self.counting and size and size > limits.ZIP_FILES * _ENTRY_BYTES:
            raise _CrowdedError
        content = super().read(size)
        if self.counting and content.count(_ENTRY_MARK) > limits.ZIP_FILES:
            raise _CrowdedError
        return content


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
    too_much = FscilError(
        f"{name} unpacks to over {most_bytes // 2**20:,} MB or {limits.ZIP_FILES:,} files. Split it up."
    )
    with ExitStack() as stack:
        try:
            file = stack.enter_context(_Counting(io.FileIO(path)))
            # macOS writes UTF-8 names without marking them as such.
            archive = stack.enter_context(zipfile.ZipFile(file, metadata_encoding="utf-8"))
        except _CrowdedError:
            raise too_much from None
        except UnicodeDecodeError:
            raise FscilError(f"The file names in {name} are not in UTF-8. Unpack it and give the folder.") from None
        except _DAMAGE as error:
            reason = getattr(error, "strerror", None) or "it is cut off, or is not a zip file"
            raise FscilError(f"Cannot read {name}: {reason}. Copy or make it again.") from error
        file.counting, entries = False, archive.infolist()
        if sum(entry.file_size for entry in entries) > most_bytes:
            raise too_much
        # These can swell a thousandfold in one read, past any limit.
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
            raise FscilError(f"{name} uses an unusual compression. Zip it again with the usual one, Deflate.")
        yield Zip(archive, name)
