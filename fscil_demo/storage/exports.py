"""A workspace as one zip file. docs/formats.md describes it. Reading one unpickles and writes nothing."""

import contextlib
import hashlib
import json
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pydantic
import safetensors.torch
from safetensors import SafetensorError

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.inputs.boxes import clean_boxes
from fscil_demo.inputs.collection.reader import EXPORT_CHECKSUMS, EXPORT_INDEX
from fscil_demo.inputs.files import File
from fscil_demo.inputs.names import clean_description, clean_name, name_key
from fscil_demo.inputs.photos import check_stored
from fscil_demo.inputs.tree import Tree, open_tree
from fscil_demo.inputs.wikipedia import LICENCE, is_article_credit
from fscil_demo.model.checkpoint import TENSORS_FILE, BaseCheckpoint, pack
from fscil_demo.model.manifest import MANIFEST_FILE, read_manifest
from fscil_demo.model.method import Method, TaughtClass
from fscil_demo.paths import EMBEDDED_MODEL, writing
from fscil_demo.storage.records import StoredClass
from fscil_demo.storage.relearn import checked, from_tensors, has_boxes, made_findable, relearn, tensors_of

FORMAT_VERSION = 2
_INDEX_BYTES = 2**28


class _Class(pydantic.BaseModel):
    name: Annotated[str, pydantic.AfterValidator(clean_name)]
    description: Annotated[str, pydantic.AfterValidator(clean_description)]
    source: str
    licence: str
    sessions: list[Annotated[int, pydantic.Field(ge=1, le=2**31)]] = pydantic.Field(max_length=limits.PHOTOS_PER_CLASS)
    boxes: list[tuple[float, float, float, float] | None] = []


class _Index(pydantic.BaseModel):
    format_version: int
    name: Annotated[str, pydantic.AfterValidator(clean_name)]
    model: str
    classes: list[_Class] = pydantic.Field(max_length=limits.TAUGHT_CLASSES)


@dataclass(frozen=True)
class Export:
    """A workspace's classes, their photos, and what one base model learned of them."""

    name: str
    classes: Sequence[StoredClass]
    jpegs: Mapping[str, bytes]  # by photo id
    model: str  # that base model's fingerprint
    taught: Sequence[TaughtClass]
    base: BaseCheckpoint | None  # left out of the file if it is the embedded one

    def taught_for(self, method: Method) -> Sequence[TaughtClass]:
        """Return the classes as they were learned or, for another base model, as it learns them from the photos."""
        if method.base.fingerprint != self.model:
            taught: list[TaughtClass] = []
            for stored in self.classes:
                one = relearn(method, stored, [self.jpegs[photo] for photo in stored.photos], taught)
                taught += [one] if one else []
            return taught
        if not checked(method, self.taught):
            raise FscilError(f'The export of "{self.name}" does not fit its base model. Export it again.')
        jpegs = {one.key: [self.jpegs[photo] for photo in one.photos] for one in self.classes}
        return [one if has_boxes(one) else made_findable(method, one, jpegs[name_key(one.name)]) for one in self.taught]

    def write(self, path: Path) -> None:
        """Write the file, whole or not at all."""
        with writing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
            checksums = {}
            for file, content in self._files():
                archive.writestr(file, content)
                checksums[file] = hashlib.sha256(content).hexdigest()
            archive.writestr(EXPORT_CHECKSUMS, json.dumps(checksums, indent=2))

    def _files(self) -> Iterator[tuple[str, bytes]]:
        taught = {name_key(one.name): one for one in self.taught}
        classes = [
            _Class(**{**vars(one), "sessions": list(one.sessions), "licence": LICENCE if one.source else ""})
            for one in self.classes
        ]
        index = _Index(format_version=FORMAT_VERSION, name=self.name, model=self.model, classes=classes)
        yield EXPORT_INDEX, index.model_dump_json(indent=2).encode()
        for number, stored in enumerate(self.classes):
            for position, photo in enumerate(stored.photos):
                yield _photo_file(number, position), self.jpegs[photo]
            if one := taught.get(stored.key):
                yield _tensors_file(number), pack({"features": one.features, **tensors_of(one)})
        if self.base and self.base.manifest != read_manifest(EMBEDDED_MODEL):
            yield from ((f"model/{file}", content) for file, content in self.base.files().items())


def is_export(path: Path) -> bool:
    """Say whether a file or a folder holds what ``Export.write`` wrote."""
    if os.path.isdir(path):
        return any((folder / EXPORT_INDEX).is_file() for folder in (path, *path.glob("*/")))
    with contextlib.suppress(FscilError), open_tree(path) as tree:
        return bool(tree.named(EXPORT_INDEX))
    return False


def read_export(path: str | os.PathLike[str]) -> Export:
    """Read and check a whole export: the zip, the folder that it unpacks to, or that folder zipped again."""
    with open_tree(path) as tree:
        return export_in(tree)


def export_in(tree: Tree) -> Export:
    """Read and check the export that these files are."""
    if len(found := tree.named(EXPORT_INDEX)) != 1:
        problem = "holds several exported workspaces" if found else "is not an exported workspace"
        raise FscilError(f"{tree.name} {problem}. Give one file made by Export.")
    top = found[0].name[: -len(EXPORT_INDEX)]
    files = {file.name.removeprefix(top): file for file in (*tree.photos, *tree.others) if file.name.startswith(top)}
    try:
        return _read(files, tree.name)
    except (ValueError, LookupError, TypeError, RecursionError, SafetensorError) as error:
        raise FscilError(f"{tree.name} is damaged or was altered. Export the workspace again.") from error


def _read(files: Mapping[str, File], where: str) -> Export:
    if (version := json.loads(files[EXPORT_INDEX].read(_INDEX_BYTES))["format_version"]) > FORMAT_VERSION:
        raise FscilError(
            f"{where} has format version {version}, and this FSCIL Demo reads up to {FORMAT_VERSION}. "
            "Upgrade to open it."
        )
    checksums = json.loads(files[EXPORT_CHECKSUMS].read(_INDEX_BYTES))
    if {*checksums, EXPORT_CHECKSUMS} != files.keys():
        raise ValueError("files were added or taken out")

    def verified(file: str) -> bytes:
        content = files[file].read(files[file].size)
        if hashlib.sha256(content).hexdigest() != checksums[file]:
            raise ValueError(file)
        return content

    index, taught = _Index.model_validate_json(verified(EXPORT_INDEX)), []
    classes, jpegs = dict[str, StoredClass](), dict[str, bytes]()
    for number, one in enumerate(index.classes):
        photos = tuple(_photo_file(number, position) for position in range(len(one.sessions)))
        jpegs |= {photo: check_stored(verified(photo), photo) for photo in photos}
        boxes = tuple(clean_boxes(one.boxes or None, len(photos)))
        stored = StoredClass(one.name, one.description, one.source, photos, tuple(one.sessions), boxes)
        if stored.key in classes or (one.source and not is_article_credit(one.source)):
            raise ValueError(one.name)
        classes[stored.key] = stored
        if _tensors_file(number) in checksums:
            tensors = safetensors.torch.load(verified(_tensors_file(number)))
            taught.append(from_tensors(stored, tensors.pop("features"), tensors))
    base = None
    if f"model/{MANIFEST_FILE}" in checksums:
        base = BaseCheckpoint.parse(verified(f"model/{MANIFEST_FILE}"), verified(f"model/{TENSORS_FILE}"), where)
    return Export(index.name, list(classes.values()), jpegs, index.model, taught, base)


def _photo_file(number: int, position: int) -> str:
    return f"photos/{number + 1}/{position + 1}.jpg"


def _tensors_file(number: int) -> str:
    return f"learned/{number + 1}.safetensors"
