"""Files on their way in and out. They wait in a private folder, briefly, and none can be fetched by its path."""

import contextlib
import os
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from gradio_client.utils import strip_invalid_filename_characters
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.inputs.files import File
from fscil_demo.inputs.photos import is_photo
from fscil_demo.inputs.tree import Tree, open_tree
from fscil_demo.paths import writing


@dataclass(frozen=True)
class Upload:
    """A file that has arrived."""

    name: str  # as its sender calls it, with any folders
    path: Path

    @property
    def file(self) -> File:
        """The upload under its sender's name."""
        return File.on_disk(self.path, self.name)


@contextlib.contextmanager
def open_uploads(uploads: Sequence[Upload], most_bytes: int | None, encoding: str | None = None) -> Iterator[Tree]:
    """Give the files in one uploaded archive, or the uploads themselves. The arguments are ``open_tree``'s."""
    if len(uploads) == 1 and not is_photo(uploads[0].file):
        with open_tree(uploads[0].path, uploads[0].name, most_bytes, encoding) as tree:
            yield tree
    else:
        yield Tree("What you sent", [upload.file for upload in uploads])


class _BoundedParser(MultiPartParser):
    """Stops at the first byte by which a file is too large."""

    def __init__(self, request: Request, most_bytes: int) -> None:
        super().__init__(request.headers, request.stream())
        self.room = self._most_bytes = most_bytes

    def on_part_begin(self) -> None:
        self.room = self._most_bytes
        super().on_part_begin()

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        self.room -= end - start
        if self.room < 0:
            raise MultiPartException(f"A file may have {self._most_bytes // 2**20:,} MB.")
        super().on_part_data(data, start, end)


class Transfers:
    """The folder, and whose files are in it."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self.incoming, self._outgoing = folder.resolve() / "in", folder.resolve() / "out"
        self.most_bytes = most_bytes  # in one upload
        with writing(self.incoming, atomic=False):
            folder.chmod(0o700)
            self.incoming.mkdir(exist_ok=True)
        self._lock = threading.Lock()
        self._owners: dict[Path, tuple[str, str]] = {}  # who last used each file, and in which workspace
        self._in_use: list[Path] = []
        self._downloads: dict[str, str] = {}  # each link's secret, and the name to save the file under

    async def upload(self, request: Request) -> Response:
        """Answer in place of Gradio's own route, where two callers who send the same file would share one copy."""
        if not request.headers.get("content-type", "").startswith("multipart/form-data"):
            return JSONResponse({"error": "Send the files as multipart/form-data."}, 400)
        parser = _BoundedParser(request, self.most_bytes)
        try:
            form = await parser.parse()
        except MultiPartException as error:
            return JSONResponse({"error": error.message}, 413 if parser.room < 0 else 400)
        try:
            files = [file for file in form.getlist("files") if isinstance(file, UploadFile)]
            return JSONResponse([await run_in_threadpool(self._store, file) for file in files])
        except FscilError:
            return JSONResponse({"error": "The server has no room for the upload."}, 507)
        finally:
            await form.close()

    def holds(self, path: object) -> bool:
        """Say whether this is the path of an upload. Nothing else is ever read for a caller."""
        return isinstance(path, str) and os.path.isfile(path) and Path(path).resolve().is_relative_to(self.incoming)

    @contextlib.contextmanager
    def receiving(self, files: object, owner: tuple[str, str], keep: bool = False) -> Iterator[list[Upload]]:
        """Give the uploads that a request describes, and delete them afterwards.

        Args:
            keep: leave them for a few minutes, to be used again.
        """
        if not isinstance(files, list) or not all(isinstance(file, Mapping) for file in files):
            raise FscilError("Send the files as a list of uploads, such as [handle_file('rex.jpg')].")
        paths = self._paths(files)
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

    def discard(self, files: object) -> None:
        """Delete uploads that were kept."""
        self._delete(self._paths(files))

    def offer(self, name: str, owner: tuple[str, str], write: Callable[[Path], object]) -> str:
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

    def forget(self, owner: str, workspace: str | None = None) -> None:
        """Delete the waiting files that someone used in one workspace, or in any."""
        with self._lock:
            paths = [path for path, (who, where) in self._owners.items() if who == owner and workspace in (None, where)]
        self._delete(paths)

    def tidy(self) -> None:
        """Delete what has waited too long, also from an earlier run."""
        oldest = time.time() - 60 * limits.UPLOAD_MINUTES
        for path in [*self.incoming.rglob("*"), *self._outgoing.glob("*")]:
            with contextlib.suppress(OSError):  # gone meanwhile, or a folder that is not empty yet
                if path.stat().st_mtime < oldest:
                    path.rmdir() if path.is_dir() else self._delete([path])

    def _paths(self, files: object) -> list[Path]:
        described = [file for file in files if isinstance(file, Mapping)] if isinstance(files, list) else []
        return [Path(file["path"]) for file in described if self.holds(file.get("path"))]

    def _store(self, file: UploadFile) -> str:
        name = strip_invalid_filename_characters(PureWindowsPath(file.filename or "").name).strip(". ") or "file"
        with writing(self.incoming / secrets.token_hex(24) / name, atomic=False) as path, path.open("wb") as copy:
            shutil.copyfileobj(file.file, copy)
        return str(path)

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
