"""All the files in a folder, an archive or an upload, sorted into photos and the rest."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fscil_demo import limits
from fscil_demo.errors import printable
from fscil_demo.inputs import archives
from fscil_demo.inputs.files import HIDDEN, File, is_system_file, walk
from fscil_demo.inputs.names import listed
from fscil_demo.inputs.photos import is_photo


class Skipped:
    """What was passed over, by reason."""

    def __init__(self) -> None:
        self.reasons: dict[str, list[str]] = {}

    def add(self, name: str, reason: str) -> None:
        """Note one file or folder."""
        self.reasons.setdefault(reason, []).append(name)

    def lines(self) -> list[str]:
        """Return a sentence for each reason."""
        return [printable(f"Skipped {listed(names)}: {reason}.") for reason, names in self.reasons.items()]


class Tree:
    """``photos`` and ``others`` are in the order of their folders and names."""

    def __init__(self, name: str, files: Iterable[File], top: str = "", skipped: Skipped | None = None) -> None:
        """``name`` is what messages call it, and ``top`` the name of the folder that holds it all, if there is one."""
        self.name, self.top, self.skipped = name, top, skipped or Skipped()
        self.photos, self.others = list[File](), list[File]()
        for file in sorted(files, key=lambda file: file.name.split("/")):
            if is_system_file(file.name):
                self.skipped.add(file.name, HIDDEN)
            else:
                (self.photos if is_photo(file) else self.others).append(file)

    def named(self, *names: str) -> list[File]:
        """Return the other files that have one of these lower-case names, or end in one that starts with a dot."""
        endings = tuple(name if name.startswith(".") else f"/{name}" for name in names)
        return [file for file in self.others if f"/{file.name}".lower().endswith(endings)]

    def skip_others(self, used: Iterable[File] = ()) -> None:
        """Note that the files that are not photos were passed over, but for these."""
        used = set(used)
        for file in (file for file in self.others if file not in used):
            packed = file.name.lower().endswith(archives.SUFFIXES)
            self.skipped.add(file.name, "an archive within, to be unpacked first" if packed else "not a photo")


@contextmanager
def open_tree(
    path: str | os.PathLike[str], name: str = "", most_bytes: int | None = None, encoding: str | None = None
) -> Iterator[Tree]:
    """Open a folder or an archive. Its files can be read until the block ends.

    Args:
        name: what messages call it, if not by its path.
        most_bytes: a lower limit than usual on an archive's unpacked size.
        encoding: that of an archive's names, where they are not UTF-8.
    """
    path = Path(os.path.expanduser(path))
    with ExitStack() as stack:
        if os.path.isdir(path):
            skipped = Skipped()
            yield Tree(name or str(path), walk(path, skipped.add), path.resolve().name, skipped)
        else:
            name = name or path.name
            yield Tree(name, archives.open_archive(path, name, most_bytes or limits.ZIP_BYTES, encoding, stack))
