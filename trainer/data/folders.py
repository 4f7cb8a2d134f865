"""Data sets as class folders."""

import hashlib
import json
import sys
from collections.abc import Mapping
from pathlib import Path

from tqdm import tqdm

from fscil_demo.errors import FscilError
from fscil_demo.evaluation.sampling import shuffled
from fscil_demo.inputs.names import clean_description, clean_name, count, name_key
from fscil_demo.inputs.photos import is_stray, photo_files, read_file

Classes = dict[str, list[Path]]


def read_class_folders(root: Path, renames: Mapping[str, str | None] | None = None) -> Classes:
    """Return each class's photos. A folder's name, with spaces for underscores, names its class.

    Args:
        renames: other names for some folders. Folders with one name merge, and None leaves one out.
    """
    folders, renames = subfolders(root), renames or {}
    while len(folders) == 1 and subfolders(folders[0]):  # an archive's wrapping folder
        folders = subfolders(folders[0])
    if unknown := renames.keys() - {folder.name for folder in folders}:
        raise FscilError(f"The list of names mentions {min(unknown)!r}, but {root} has no such folder.")
    names: dict[str, str] = {}
    classes: Classes = {}
    for folder in folders:
        name = renames.get(folder.name, folder.name.replace("_", " "))
        if name is not None:
            name = clean_name(name, f"name for the folder {folder.name}")
            classes.setdefault(names.setdefault(name_key(name), name), []).extend(photo_files(folder))
    if len(classes) < 2:
        raise FscilError(f"{root} needs two or more folders of photos, one for each class.")
    return classes


def subfolders(root: Path) -> list[Path]:
    """Return the folders in ``root`` by name, without those that systems and archivers add."""
    try:
        return sorted(p for p in root.iterdir() if p.is_dir() and not is_stray(p.name))
    except OSError as error:
        raise FscilError(f"Cannot read the data folder {root}: {error.strerror}.") from error


def at_most(classes: Classes, photos: int | None) -> Classes:
    """Return a fixed random choice of each class's photos. Files that sort together are often of one sub-kind."""
    return {name: shuffled(files, name)[:photos] for name, files in classes.items()}


def without_copies(classes: Classes, others: Classes) -> Classes:
    """Return the classes less every photo whose content is also among ``others``."""
    unwanted = {content_digest(read_file(file)) for files in others.values() for file in files}
    return {name: [f for f in files if content_digest(read_file(f)) not in unwanted] for name, files in classes.items()}


def content_digest(content: bytes | memoryview) -> bytes:
    """Return what identifies a file, whatever its name."""
    return hashlib.blake2b(content, digest_size=16).digest()


def report_skipped(photos: int) -> None:
    """Say how many photos could not be read, if any."""
    if photos:
        tqdm.write(f"Skipped {count(photos, 'unreadable photo')}.", sys.stderr)


def require_photos(classes: Mapping[str, list[Path]], least: int, what: str = "photo") -> None:
    """Refuse a data set in which some class is too small."""
    for name, files in classes.items():
        if len(files) < least:
            raise FscilError(f'The class "{name}" has {count(len(files), what)} and needs {least}. Add more.')


def read_text_map(path: Path | None) -> dict[str, str | None]:
    """Read a JSON object whose values are text or null."""
    if path is None:
        return {}
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise FscilError(f"Cannot read {path} as JSON: {error}") from error
    if not isinstance(content, dict) or not all(isinstance(value, str | None) for value in content.values()):
        raise FscilError(f'{path} must be one JSON object of texts, such as {{"name": "text"}}.')
    return content


def read_descriptions(path: Path | None, names: list[str]) -> dict[str, str]:
    """Return the descriptions that a JSON file has for these classes, letter case and underscores aside."""
    texts = {name_key(name.replace("_", " ").strip()): text for name, text in read_text_map(path).items()}
    found = {name: text for name in names if (text := clean_description(texts.get(name_key(name))))}
    if path and not found:
        raise FscilError(f"{path} describes none of the classes. Its keys must be class names, such as {names[0]!r}.")
    return found


def read_lines(path: Path) -> list[str]:
    """Return a text file's lines that are not blank."""
    try:
        return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    except (OSError, ValueError) as error:
        raise FscilError(f"Cannot read {path} as UTF-8 text: {error}") from error
