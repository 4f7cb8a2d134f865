"""What a layout finds: photos with their labels as written, their splits and their boxes."""

import codecs
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fscil_demo import limits
from fscil_demo.errors import FscilError, UnclearError
from fscil_demo.inputs.files import File

_SPLIT_WORDS = {
    "train": ("train", "training", "trainval", "trn"),
    "validation": ("val", "valid", "validation", "validate", "dev"),
    "test": ("test", "testing", "tests", "eval", "evaluation", "holdout", "pred", "predict", "prediction"),
}
_BESIDE_A_SPLIT = ("set", "seg", "split", "data", "dataset", "image", "images", "imgs", "labels")
SPLITS = tuple(_SPLIT_WORDS)


@dataclass(frozen=True)
class Choices:
    """The user's answers to what a collection leaves unclear."""

    labels: str | None = None  # "folders", "names", or the file that has the labels
    level: int | None = None  # of nested folders, the one that names the classes
    column: str | None = None  # of a table, the one that names the classes
    encoding: str | None = None  # of names or tables that are not UTF-8

    def __post_init__(self) -> None:
        try:
            b"a".decode(codecs.lookup(self.encoding or "utf-8").name, "ignore")
        except (LookupError, TypeError, ValueError):
            raise FscilError(f'There is no encoding "{self.encoding}". Give one such as cp850 or cp1252.') from None

    @classmethod
    def parse(cls, values: object) -> "Choices":
        """Return the choices in a dict that came from a user."""
        if not isinstance(values, Mapping) or values.keys() - vars(cls()).keys():
            raise FscilError(f"Give the choices as a dict with any of: {', '.join(vars(cls()))}.")
        texts = {key: str(value) for key, value in values.items() if value not in (None, "")}
        if not (level := texts.pop("level", "")).isdecimal() and level:
            raise FscilError("Give the level as a whole number.")
        return cls(level=int(level[:9]) if level else None, **texts)


class Mark(NamedTuple):
    """A box as it was written: left, top, right and bottom, in pixels or else in shares of the photo."""

    corners: tuple[float, ...]
    in_shares: bool = False
    size: tuple[float, float] | None = None  # the width and height that the annotator saw, if stated


class Label(NamedTuple):
    """One statement that a photo shows a class."""

    file: File
    text: str
    split: str | None = None
    mark: Mark | None = None


@dataclass
class Reading:
    """One way to read a collection."""

    source: str  # "folders", "names", or the first file that it took labels from
    how: str  # finishes "The classes come from ..."
    labels: list[Label] = field(default_factory=list)
    used: list[File] = field(default_factory=list)  # the files that the labels came from
    skipped: list[tuple[str, str]] = field(default_factory=list)  # each a name and a reason
    unlabelled: str = "no label"  # why it passes over the other photos
    guessed: bool = False  # whether nothing but its content says that a column has classes
    alternative: UnclearError | None = None  # a choice that it made, and the user may make otherwise


def split_of(name: str) -> str | None:
    """Return the split that a name such as ``seg_train``, ``TestSet`` or ``val2017`` stands for."""
    words = re.findall("[a-z]+", re.sub("([a-z])([A-Z])", r"\1 \2", name).lower())
    stems = {re.sub("(set|data|images?|imgs?)$", "", word) for word in words}
    return next((split for split, usual in _SPLIT_WORDS.items() if stems.intersection(usual)), None)


def plain_split(name: str) -> str | None:
    """Return the split of a name that can mean nothing else, unlike "toy train" or "test tube"."""
    words = re.findall("[a-z]+", name.lower())
    return split_of(name) if all(split_of(word) or word in _BESIDE_A_SPLIT for word in words) else None


def split_in(photo: File, source: File | None = None) -> str | None:
    """Return the split that the label file's name states, or else the outermost folder of the photo or of that file."""
    if source and source.path.stem != photo.path.stem and (split := split_of(source.path.stem)):
        return split
    return folder_split([*photo.path.parts[:-1], *(source.path.parts[:-1] if source else ())])


def folder_split(folders: Sequence[str]) -> str | None:
    """Return the first split among these folders. Further in, "train" may be a class."""
    return next(filter(None, map(plain_split, folders)), None)


def read_text(file: File, encoding: str | None) -> str:
    """Return a label file's text. Bytes that are not text stay as surrogates, and matter only if a class has them."""
    if file.size > limits.LABEL_FILE_BYTES:
        raise FscilError(f"{file.name} is over {limits.LABEL_FILE_BYTES // 2**20} MB. Split the collection up.")
    content = file.read(limits.LABEL_FILE_BYTES)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        return content.decode(encoding or "utf-8", "surrogateescape" if content[:1] < b"\xfe" else "replace")
