"""Files on their way in and out. They wait in a private folder, briefly, and none can be fetched by its path."""

import contextlib
import functools
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.paths import writing
from fscil_demo.photos import PhotoFile, read_file


@dataclass(frozen=True)
class Upload:
    """A file that has arrived."""

    name: str  # as its sender calls it, with any folders
    path: Path

    @property
    def photo(self) -> PhotoFile:
        """The file as a photo."""
        return PhotoFile(self.name, functools.partial(read_file, self.path))


class Transfers:
    """The folder, and whose files are in it."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self.incoming, self._outgoing = folder.resolve() / "in", folder.resolve() / "out"
        self.most_bytes = most_bytes  # in one upload
        with writing(self.incoming, atomic=False):
            folder.chmod(0o700)
            self.incoming.mkdir(exist_ok=True)
        self._lock = threading.Lock()
        self._owners: dict[Path, str] = {}
        self._in_use: list[Path] = []
        self._downloads: dict[str, str] = {}  # each link's secret, and the name to save the file under

    def holds(self, path: object) -> bool:
        """Say whether this is the path of an upload. Nothing else is ever read for a caller."""
        return isinstance(path, str) and os.path.isfile(path) and Path(path).resolve().is_relative_to(self.incoming)

    @contextlib.contextmanager
    def receiving(self, files: object, owner: str, keep: bool = False) -> Iterator[list[Upload]]:
        """Give the uploads that a request describes, and delete them afterwards.

        Args:
            keep: leave them for a few minutes. Two API callers who send the same file share one copy.
        """
        if not isinstance(files, list) or not all(isinstance(file, Mapping) for file in files):
            raise FscilError("Send the files as a list of uploads, such as [handle_file('rex.jpg')].")
        paths = [Path(file["path"]) for file in files if self.holds(file.get("path"))]
        with self._lock:
            self._owners |= dict.fromkeys(paths, owner)
            self._in_use += paths
        try:
            yield [self._upload(file, len(files)) for file in files]
        finally:
            with self._lock:
                for path in paths:
                    self._in_use.remove(path)
            if not keep:
                self._delete(paths)

    def offer(self, name: str, owner: str, write: Callable[[Path], object]) -> str:
        """Write a file for download. Returns its link, which cannot be guessed and works once."""
        secret = secrets.token_hex(24)
        with writing(self._outgoing / secret, atomic=False) as path:
            write(path)
        with self._lock:
            self._owners[path], self._downloads[secret] = owner, name
        return f"download/{secret}"

    async def download(self, request: Request) -> Response:
        """Answer such a link."""
        with self._lock:
            name = self._downloads.pop(secret := request.path_params["secret"], None)
        if name is None:
            return PlainTextResponse("This link was used or has expired. Press the button again.", 404)
        path = self._outgoing / secret
        done = BackgroundTask(self._delete, [path])
        return FileResponse(path, headers={"Cache-Control": "no-store"}, filename=name, background=done)

    def forget(self, owner: str) -> None:
        """Delete someone's waiting files."""
        with self._lock:
            paths = [path for path, whose in self._owners.items() if whose == owner]
        self._delete(paths)

    def tidy(self) -> None:
        """Delete what has waited too long, also from an earlier run."""
        oldest = time.time() - 60 * limits.UPLOAD_MINUTES
        for path in [*self.incoming.rglob("*"), *self._outgoing.glob("*")]:
            with contextlib.suppress(OSError):  # gone meanwhile, or a folder that is not empty yet
                if path.stat().st_mtime < oldest:
                    path.rmdir() if path.is_dir() else self._delete([path])

    def _upload(self, file: Mapping[str, Any], files: int) -> Upload:
        name = str(file.get("name") or file.get("orig_name") or Path(str(file.get("path"))).name)
        if file.get("too_large"):
            raise FscilError(f"Cannot send {name}: it is over {self.most_bytes // 2**20:,} MB. Use a smaller copy.")
        if file.get("too_many"):
            raise FscilError(f"That is {files:,} files. Send fewer at a time.")
        if not self.holds(file.get("path")):
            raise FscilError(f"{name} did not reach the server, or is no longer there. Add it again.")
        return Upload(name, Path(file["path"]))

    def _delete(self, paths: list[Path]) -> None:
        with self._lock:
            for path in {*paths} - {*self._in_use}:
                self._owners.pop(path, None)
                self._downloads.pop(path.name, None)
                path.unlink(missing_ok=True)
