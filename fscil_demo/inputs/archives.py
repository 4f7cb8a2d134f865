"""The files of a zip or tar archive, within limits. No name in an archive ever becomes a path on the disk."""

import bz2
import functools
import gzip
import io
import lzma
import os
import re
import tarfile
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.inputs.files import File
from fscil_demo.paths import cache_folder

SUFFIXES = (".zip", ".tm", ".tar", ".tgz", ".gz", ".bz2", ".xz")
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open, b"\xfd7z": lzma.open}
_TAR_MARK = slice(257, 262), b"ustar"
_ENTRY_MARK = b"PK\x01\x02"
_ENTRY_BYTES = 400  # far above the mean, with a long name
_UTF_8_FLAG = 0x800
# Explorer writes names in the system's code page and does not say which. All the Latin ones agree on these letters.
_AGREED = "ÇüéâäçëîÄÉôöÜÖáíóúß"
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, ValueError, RuntimeError, OverflowError),
)


class _TooLargeError(Exception):
    pass


class _Listing(io.BufferedReader):
    """Both libraries read a list of entries in one piece, whatever its size, before the entries can be counted."""

    guarded = True

    def read(self, size: int | None = -1) -> bytes:
        if self.guarded and size and size > limits.ZIP_FILES * _ENTRY_BYTES:
            raise _TooLargeError
        content = super().read(size)
        if self.guarded and content.count(_ENTRY_MARK) > limits.ZIP_FILES:
            raise _TooLargeError
        return content


def open_archive(path: Path, name: str, most_bytes: int, encoding: str | None, stack: ExitStack) -> list[File]:
    """Return an archive's files, which can be read until ``stack`` closes, or refuse it at once.

    Args:
        name: what errors call it.
        most_bytes: the limit on its unpacked size.
        encoding: that of any names that are not UTF-8. Without it, their bytes are kept as surrogates.
    """
    try:
        stream = stack.enter_context(_Listing(io.FileIO(path)))
        start = stream.peek(512)
        if decompress := _COMPRESSIONS.get(start[:3]):
            stream = stack.enter_context(_decompressed(decompress(stream), most_bytes))
        if decompress or start[_TAR_MARK[0]] == _TAR_MARK[1]:
            members = list(_tar_members(stream, encoding))
        else:
            members = list(_zip_members(stack.enter_context(zipfile.ZipFile(stream)), name, encoding))
        if sum(size for _, size, _ in members) > most_bytes:
            raise _TooLargeError
    except _TooLargeError:
        raise FscilError(
            f"{name} unpacks to over {most_bytes // 2**20:,} MB or {limits.ZIP_FILES:,} files. Split it up."
        ) from None
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or "it is cut off, or is not a zip or tar file"
        raise FscilError(f"Cannot read {name}: {reason}. Copy or make it again.") from error
    stream.guarded, lock = False, threading.Lock()

    @contextmanager
    def opened(inner: str, member: Callable[[], Any]) -> Iterator[IO[bytes]]:
        try:
            with lock, member() as content:
                yield content
        except _DAMAGE as error:
            raise FscilError(
                f"Cannot read {inner} in {name}: it is damaged or has a password ({error}). Make the archive again."
            ) from error

    files = {_tidy(inner): (size, member) for inner, size, member in members}
    return [File(n, size, functools.partial(opened, n, member), name) for n, (size, member) in files.items() if n]


def _zip_members(archive: zipfile.ZipFile, name: str, encoding: str | None) -> Iterator[tuple[str, int, Callable]]:
    for entry in archive.infolist():
        # The others can swell a thousandfold in one read, past any limit.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FscilError(f"{name} uses an unusual compression. Zip it again with the usual one, Deflate.")
        # Unless it was told better, zipfile has read the name's bytes as code page 437.
        known = entry.flag_bits & _UTF_8_FLAG or entry.filename != entry.orig_filename.replace(os.sep, "/")
        inner = entry.filename if known else _decoded(entry.orig_filename.encode("cp437"), encoding)
        if not inner.endswith(("/", "\\")):
            yield inner, entry.file_size, functools.partial(archive.open, entry)


def _tar_members(stream: IO[bytes], encoding: str | None) -> Iterator[tuple[str, int, Callable]]:
    archive, sizes = tarfile.TarFile(fileobj=stream, encoding="utf-8", errors="surrogateescape"), dict[str, int]()
    for number, member in enumerate(archive):
        if number >= limits.ZIP_FILES:
            raise _TooLargeError
        if member.isfile() or (member.islnk() and member.linkname in sizes):
            sizes[member.name] = sizes[member.linkname] if member.islnk() else member.size
            inner = _decoded(member.name.encode(errors="surrogateescape"), encoding)
            yield inner, sizes[member.name], functools.partial(archive.extractfile, member)


@contextmanager
def _decompressed(source: IO[bytes], most_bytes: int) -> Iterator[_Listing]:
    """A compressed tar can be read only in its own order, so it waits unpacked in a file that has no name."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_folder()) as copy:
        with source:
            while chunk := source.read(2**20):
                copy.write(chunk)
                if copy.tell() > most_bytes:
                    raise _TooLargeError
        copy.seek(0)
        with _Listing(io.FileIO(copy.fileno(), closefd=False)) as stream:
            stream.seek(0)
            yield stream


def _decoded(raw: bytes, encoding: str | None) -> str:
    """Finder and most other tools write UTF-8 without saying so."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode(encoding, "surrogateescape") if encoding else "/".join(map(_western, raw.split(b"/")))


def _western(raw: bytes) -> str:
    """Return a name of Latin words with a few accents. Any other script would leave no such words."""
    text = raw.decode("cp437")
    for word in re.findall(r"[A-Za-z\x80-\U0010ffff]+", text):
        accents = [letter for letter in word if not letter.isascii()]
        cased = word.upper() == word or word[1:].lower() == word[1:]
        if accents and not ({*accents} <= {*_AGREED} and 2 * len(accents) < len(word) and cased):
            return raw.decode(errors="surrogateescape")
    return text


def _tidy(inner: str) -> str:
    return "/".join(part for part in re.split(r"[/\\]", inner) if part not in ("", ".", ".."))
