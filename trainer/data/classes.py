"""A data set's classes, and what the trainer does to them before it embeds anything."""

import difflib
import hashlib
import json
import sys
from collections.abc import Mapping
from pathlib import Path

from tqdm import tqdm

from fscil_demo.errors import FscilError, printable
from fscil_demo.evaluation.sampling import shuffled
from fscil_demo.inputs.collection.reader import class_name
from fscil_demo.inputs.files import File
from fscil_demo.inputs.names import clean_description, clean_name, count, listed, name_key

Classes = dict[str, list[File]]

MIN_PHOTOS = 3
_MISSPELT = 0.75  # difflib's likeness, which one wrong letter in four still has


def renamed(classes: Classes, renames: Mapping[str, str | None]) -> Classes:
    """Give some classes other names. Those with one name merge, and None leaves one out."""
    new_names = {name_key(class_name(old)): new for old, new in renames.items()}
    if unknown := [old for old in renames if name_key(class_name(old)) not in {*map(name_key, classes)}]:
        raise FscilError(f"The list of names mentions {min(unknown)!r}, but the data has no such class.")
    spellings, result = dict[str, str](), Classes()
    for old, files in classes.items():
        if (name := new_names.get(name_key(old), old)) is not None:
            name = clean_name(name, f"name for {old}")
            result.setdefault(spellings.setdefault(name_key(name), name), []).extend(files)
    return result


def at_most(classes: Classes, photos: int | None) -> Classes:
    """Return a fixed random choice of each class's photos. Files that sort together are often of one sub-kind."""
    return {name: shuffled(files, name)[:photos] for name, files in classes.items()}


def without_copies(classes: Classes, others: Classes) -> Classes:
    """Return the classes less every photo whose content is also among ``others``."""
    unwanted = {content_digest(file.read()) for files in others.values() for file in files}
    return {name: [f for f in files if content_digest(f.read()) not in unwanted] for name, files in classes.items()}


def content_digest(content: bytes | memoryview) -> bytes:
    """Return what identifies a file, whatever its name."""
    return hashlib.blake2b(content, digest_size=16).digest()


def report_skipped(photos: int) -> None:
    """Say how many photos could not be read, if any."""
    if photos:
        tqdm.write(f"Skipped {count(photos, 'unreadable photo')}.", sys.stderr)


def require_photos(classes: Mapping[str, list[File]], least: int, what: str = "photo") -> None:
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
    """Return the descriptions that a JSON file has for these classes, letter case and underscores aside.

    A key that looks like a misspelling of an undescribed class is refused. In a file that has many other classes too,
    it may well be one of those ("cardoon" is not "carton"), and is only named.
    """
    texts = {name_key(" ".join(name.replace("_", " ").split())): text for name, text in read_text_map(path).items()}
    found = {name: text for name in names if (text := clean_description(texts.get(name_key(name))))}
    unused = sorted(texts.keys() - {*map(name_key, names)})
    bare = (name for name in names if name_key(name) not in texts)
    slips = [(name, near) for name in bare for near in difflib.get_close_matches(name_key(name), unused, 1, _MISSPELT)]
    for name, near in slips:
        slip = f'{path} describes "{near}", which is no class, and not "{name}".'
        if 2 * len(slips) >= len(unused):
            raise FscilError(f'{slip} Mend the spelling, or add "{name}": null.')
        tqdm.write(printable(slip), sys.stderr)
    if path and not found:
        raise FscilError(f"{path} describes none of the classes. Its keys must be class names, such as {names[0]!r}.")
    if unused:
        tqdm.write(printable(f"{path} also describes what is no class here: {listed(unused)}."), sys.stderr)
    return found


def read_lines(path: Path) -> list[str]:
    """Return a text file's lines that are not blank."""
    try:
        return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    except (OSError, ValueError) as error:
        raise FscilError(f"Cannot read {path} as UTF-8 text: {error}") from error
