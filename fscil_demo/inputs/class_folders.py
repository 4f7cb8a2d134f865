"""Class folders as people make them: on the disk, in a zip, or dropped on the page."""

import functools
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.inputs.names import check_class_count, check_photo_count, clean_name, name_key
from fscil_demo.inputs.photos import PhotoFile, is_stray_path
from fscil_demo.inputs.zips import open_zip

ClassFolders = dict[str, list[PhotoFile]]

_SPLITS = {"train", "test", "val", "valid", "validation", "training", "testing"}


def folder_class_name(folder: str) -> str:
    """Return the class that a folder's name stands for."""
    return clean_name(folder.replace("_", " "), f"name of the folder {folder}")


def group_by_folder(files: Mapping[str, PhotoFile], where: str) -> ClassFolders:
    """Sort files, given by their paths with forward slashes, into classes.

    A class is a folder just inside any wrapping folders. Photos deeper down count for that class.
    """
    paths = {path: PurePosixPath(path).parts for path in sorted(files)}
    folders = {path: parts[:-1] for path, parts in paths.items() if parts and not is_stray_path(f"top/{path}")}
    if not folders:
        raise FscilError(f"{where} has no photos. It needs one folder of photos for each class.")
    while all(folders.values()):
        outer = {parts[0].casefold() for parts in folders.values()}
        if not (outer <= _SPLITS if len(outer) > 1 else min(map(len, folders.values())) > 1):
            break
        folders = {path: parts[1:] for path, parts in folders.items()}
    names: dict[str, str] = {}
    classes: ClassFolders = {}
    # Loose photos beside the class folders would make the wrapping folder look like one class.
    wrapped = len({parts[:1] for parts in folders.values()}) == 1 and len(set(folders.values())) > 1
    for path, parts in folders.items():
        if len(parts) <= wrapped:
            raise FscilError(f"{path} in {where} is in no class's folder. Move it into one, or take it out.")
        name = folder_class_name(parts[0])
        classes.setdefault(names.setdefault(name_key(name), name), []).append(files[path])
    check_class_count(len(classes))
    for name, photos in classes.items():
        check_photo_count(name, len(photos))
    return classes


@contextmanager
def open_class_folders(path: Path, name: str = "", most_bytes: int | None = None) -> Iterator[ClassFolders]:
    """Give the classes in a folder or a zip file. Their photos can be read until the block ends."""
    if os.path.isdir(path):
        root = path.resolve()
        found = (Path(folder, file) for folder, _, files in os.walk(root, followlinks=True) for file in files)
        named = {file.relative_to(root).as_posix(): file for file in found}
        top = "" if any("/" in inner for inner in named if not is_stray_path(inner)) else f"{root.name}/"
        files = {top + inner: PhotoFile.on_disk(file, inner) for inner, file in named.items()}
        yield group_by_folder(files, name or str(path))
    else:
        with open_zip(path, name, most_bytes) as archive:
            read = functools.partial(archive.read, most=limits.PHOTO_BYTES)
            yield group_by_folder(
                {f: PhotoFile(f, functools.partial(read, f), e.file_size) for f, e in archive.files.items()},
                archive.name,
            )
