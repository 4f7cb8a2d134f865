"""Finding the photo that a label file means, and the names of numbered classes."""

import contextlib
import json
import re
import unicodedata
from collections.abc import Sequence
from urllib.parse import unquote

import yaml

from fscil_demo.errors import FscilError
from fscil_demo.inputs.collection.labels import folder_split, plain_split, read_text, split_in, split_of
from fscil_demo.inputs.files import File
from fscil_demo.inputs.photos import SUFFIXES
from fscil_demo.inputs.tree import Tree

CLASS_LISTS = (".yaml", ".yml", ".names", ".labels", "classes.txt", "labels.txt", "labelmap.txt")


class PhotoIndex:
    """Label files name a photo by a path from anywhere, by its name, or by its name without the extension."""

    def __init__(self, photos: Sequence[File]) -> None:
        self._by_name, self._by_stem = dict[str, list[File]](), dict[str, list[File]]()
        self._folders: dict[File, list[str]] = {}
        self._by_path: dict[tuple[str, ...], File] = {}
        for photo in photos:
            *self._folders[photo], name = _parts(photo.name)
            self._by_path[(*self._folders[photo], name)] = photo
            self._by_name.setdefault(name, []).append(photo)
            self._by_stem.setdefault(_stem(name), []).append(photo)
        self._folder_names = {folders[-1] for folders in self._folders.values() if folders}

    def candidates(self, written: str) -> list[File]:
        """Return the photos of that name, in any folder."""
        name = _parts(written)[-1]
        spellings = name, unquote(name), re.sub("^[0-9a-f]{8}-", "", name)  # Label Studio puts that before an upload
        return next(filter(None, map(self._by_name.get, spellings)), None) or self._by_stem.get(_stem(name), [])

    def find(self, written: str, source: File, hints: Sequence[str] = ()) -> File | None:
        """Return the photo that the file ``source`` means. ``hints`` are folders that it may be in."""
        (*given, name), home = _parts(written), _parts(source.name)[:-1]
        if given and (exact := self._by_path.get((*home, *given, name))):
            return exact
        # Where a part of the set is missing, its photos' names must not be taken for those of another part.
        stated = folder_split(given) or folder_split(home)
        last = given[-1] if given and given[-1] in self._folder_names and not plain_split(given[-1]) else None
        found = [
            photo
            for photo in self.candidates(written)
            if (not stated or split_in(photo) in (None, stated)) and (not last or last in self._folders[photo])
        ]
        if len(found) < 2:
            return found[0] if found else None
        split = next(filter(None, map(split_of, [*hints, *source.path.parts[::-1]])), None)

        def fit(photo: File) -> tuple[object, ...]:
            folders = self._folders[photo]
            return (
                _shared(folders[::-1], given[::-1]),
                bool(split) and split_in(photo) == split,
                folders == home,
                _shared(folders, home),
                any(_parts(hint)[-1] in folders for hint in hints),
                bool({"images", "jpegimages"}.intersection(folders)),  # and not the masks of the same name
                photo.path.stem == written,
            )

        first, second, *_ = sorted(found, key=fit, reverse=True)
        if fit(first) == fit(second):
            raise FscilError(
                f"{source.name} names {written}, which may be {first.name} or {second.name}. Give its folder."
            )
        return first


def class_list(tree: Tree, near: File, encoding: str | None) -> tuple[File, dict[int, str]] | None:
    """Return the nearest list of classes by number, such as YOLO's ``data.yaml`` or ``classes.txt``."""
    home = near.path.parts[:-1]
    for file in sorted(
        tree.named(*CLASS_LISTS, "_map.json"), key=lambda f: (-_shared(f.path.parts, home), len(f.path.parts))
    ):
        with contextlib.suppress(yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            text, suffix = read_text(file, encoding), file.path.suffix.lower()
            if suffix in (".yaml", ".yml"):  # as text, or the classes "no" and "010" would become False and 8
                names = yaml.load(text, yaml.BaseLoader)["names"]
            else:
                names = json.loads(text) if suffix == ".json" else [line.strip() for line in text.strip().splitlines()]
            numbered = {int(k): v for k, v in (enumerate(names) if isinstance(names, list) else names.items())}
            if file != near and numbered and all(isinstance(name, str) for name in numbered.values()):
                return file, numbered
    return None


def _parts(path: str) -> list[str]:
    return [
        part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", path.strip()).casefold()) if part != "."
    ] or [""]


def _stem(name: str) -> str:
    stem = name.rpartition(".")[0] if name.endswith(SUFFIXES) else name
    return stem.lstrip("0") or "0" if stem.isdecimal() else stem  # a spreadsheet drops the zeros


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
