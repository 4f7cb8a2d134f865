"""Example packs: class folders that the page offers. One is embedded, and ``fscil examples`` downloads another."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2

from fscil_demo.errors import FscilError
from fscil_demo.inputs.collection.reader import open_collection
from fscil_demo.inputs.files import File
from fscil_demo.paths import ASSETS, EXAMPLES, data_folder, writing

PINNED_LIST = ASSETS / "real-objects.json"
CREDIT_FILE = "CREDIT.txt"
_SHOTS = 3
_TIMEOUT = 60


@dataclass(frozen=True)
class Example:
    """One class of a pack, with two photos or more."""

    name: str
    photos: Sequence[File]
    description: str = ""

    @property
    def demonstration(self) -> Sequence[File]:
        """A few photos to teach from, and last one to try."""
        return self.photos[: _SHOTS + 1]


@dataclass(frozen=True)
class Pack:
    """A folder of class folders."""

    title: str
    folder: Path
    examples: Sequence[Example]
    credit: str


def load_packs(folders: Sequence[Path] = ()) -> list[Pack]:
    """Return the packs in these folders, then the downloaded one if it is there, then the embedded one."""
    downloaded = [_download_folder()] if (_download_folder() / CREDIT_FILE).is_file() else []
    return [*(_load(folder, folder.resolve().name, {}) for folder in [*folders, *downloaded]), drawn_pack()]


def drawn_pack() -> Pack:
    """Return the embedded pack."""
    return _load(EXAMPLES, "Made-up objects", json.loads((ASSETS / "example-descriptions.json").read_bytes()))


def download(with_progress: Callable[[Iterable[Any]], Iterable[Any]]) -> tuple[Path, str]:
    """Fetch whichever of the pinned photos are not here yet. Returns their folder and their credit."""
    pinned, folder = json.loads(PINNED_LIST.read_bytes()), _download_folder()
    address = os.environ.get("FSCIL_EXAMPLES_URL") or pinned["address"]
    with httpx2.Client(timeout=_TIMEOUT, follow_redirects=True) as client:
        for file, checksum in with_progress(pinned["sha256"].items()):
            path = folder / file
            if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
                content = _fetch(client, f"{address}/{file}")
                if hashlib.sha256(content).hexdigest() != checksum:
                    raise FscilError(
                        f"{address}/{file} is not the pinned photo: its checksum differs. Try again later."
                    )
                with writing(path) as partial:
                    partial.write_bytes(content)
    with writing(folder / CREDIT_FILE) as partial:  # last, so that half a pack is never offered
        partial.write_text(pinned["credit"] + "\n", encoding="utf-8")
    return folder, pinned["credit"]


def _download_folder() -> Path:
    return data_folder() / "examples" / "Real objects"


def _fetch(client: httpx2.Client, address: str) -> bytes:
    try:
        return client.get(address).raise_for_status().content
    except httpx2.HTTPError as error:
        reason = str(error).partition("\n")[0]
        raise FscilError(f"Cannot download {address} ({reason}). Run this again to go on from there.") from error


def _load(folder: Path, title: str, descriptions: dict[str, str]) -> Pack:
    if not os.path.isdir(folder):
        raise FscilError(f"{folder} is not a folder. An example pack has one folder of photos for each class.")
    with open_collection(folder) as collection:
        collection.check_teachable()
        examples = [Example(name, photos, descriptions.get(name, "")) for name, photos in collection.classes().items()]
    if small := [one.name for one in examples if len(one.photos) < 2]:
        raise FscilError(f'"{small[0]}" in {folder} needs two photos or more: one to teach from, and one to try.')
    credit = folder / CREDIT_FILE
    return Pack(title, folder, examples, credit.read_text("utf-8-sig", "replace").strip() if credit.is_file() else "")
