"""Chooses how a folder, an archive or an upload is labelled, or asks."""

import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from fscil_demo.errors import FscilError, UnclearError
from fscil_demo.inputs.collection import annotations, folders, tables
from fscil_demo.inputs.collection.collection import Collection, LabelledPhoto
from fscil_demo.inputs.collection.labels import Choices, Label, Reading
from fscil_demo.inputs.collection.lookup import PhotoIndex
from fscil_demo.inputs.files import File
from fscil_demo.inputs.names import clean_name, name_key
from fscil_demo.inputs.tree import Tree, open_tree

EXPORT_INDEX, EXPORT_CHECKSUMS = "workspace.json", "checksums.json"
_LABEL_FILES = (annotations.read_coco, annotations.read_voc, annotations.read_yolo, tables.read_tables)
_CODE_PAGES = (
    "cp850",
    "cp1252",
    "cp852",
    "cp1250",
    "cp866",
    "cp1251",
    "cp857",
    "cp932",
    "gbk",
    "cp949",
    "big5",
    "mac_roman",
)
_UNDECODED = re.compile("[\udc80-\udcff]")


@contextmanager
def open_collection(path: str | os.PathLike[str], **choices: str | int | None) -> Iterator[Collection]:
    """Give the labelled photos in a folder or an archive. They can be read until the block ends.

    Args:
        choices: any of ``labels``, ``level``, ``column`` and ``encoding``, to settle what is unclear.
    """
    chosen = Choices.parse(choices)
    with open_tree(path, encoding=chosen.encoding) as tree:
        yield read_collection(tree, chosen)


def read_collection(tree: Tree, choices: Choices) -> Collection:
    """Return the tree's labelled photos. An ``UnclearError`` says which choice is needed."""
    if tree.named(EXPORT_INDEX) and tree.named(EXPORT_CHECKSUMS):
        raise FscilError(
            f"{tree.name} is an exported workspace. Open it with Import, under History, or `fscil import`."
        )
    reading = _reading(tree, choices) if tree.photos else None
    tree.skip_others(reading.used if reading else ())
    if reading is None:
        problem = "Nothing says which class each photo in {} shows." if tree.photos else "{} has no photos."
        way_out = (
            "Give one folder of photos for each class, a CSV of photos and labels, or YOLO, VOC or COCO annotations."
        )
        raise FscilError(f"{problem.format(tree.name)} {way_out}", *tree.skipped.lines())
    labelled = {label.file.name for label in reading.labels}
    for name, reason in (each for each in reading.skipped if each[0] not in labelled):
        tree.skipped.add(name, reason)
    accounted = labelled | {name for name, _ in reading.skipped}
    for file in (file for file in tree.photos if file.name not in accounted):
        tree.skipped.add(file.name, reading.unlabelled)
    return Collection(tree.name, _photos(reading.labels, choices), reading.how, tree.skipped, reading.alternative)


def class_name(label: str) -> str:
    """Return the class that a label or a folder's name stands for."""
    return clean_name(label.replace("_", " "), f'label "{label[:60]}"')


def _reading(tree: Tree, choices: Choices) -> Reading | None:
    if choices.labels == "folders" or choices.level is not None:
        return folders.read_folders(tree, choices.level)
    if project := folders.read_teachable_machine(tree):
        return project
    if choices.labels == "names":
        return folders.read_names(tree)
    if choices.labels is not None and choices.labels not in [file.name for file in tree.others]:
        raise FscilError(
            f'{tree.name} has no file {choices.labels}. For the labels, give a file, "folders" or "names".'
        )
    by_folder = _attempt(lambda: folders.read_folders(tree, None))
    has_classes = isinstance(by_folder, Reading) and len({label.text for label in by_folder.labels}) > 1
    by_file = _from_label_files(tree, choices)
    if isinstance(by_file, Reading):
        settled = choices.labels or choices.column
        return (
            _either(by_folder, by_file) if isinstance(by_folder, Reading) and has_classes and not settled else by_file
        )
    if by_file and isinstance(by_folder, Reading) and has_classes and not (choices.labels or choices.column):
        by_folder.alternative = by_folder.alternative or (by_file if isinstance(by_file, UnclearError) else None)
        by_folder.skipped += [("a label file", str(by_file).partition("\n")[0].rstrip("."))]
        return by_folder
    if isinstance(problem := by_file or by_folder, FscilError):
        raise problem
    if not has_classes and (by_name := folders.read_names(tree)):
        question = _which("The photos' own names may say their classes.", [by_name])
        if problem is None:
            raise question
        problem.alternative = question
    elif problem and not has_classes and (unused := tree.named(".csv", ".tsv", ".xlsx", ".jsonl", ".json", ".xml")):
        raise _which(
            f"{unused[0].name} gives no photo here a label. Export it as CSV or COCO, or take the folder's name.",
            [problem],
        )
    return problem


def _from_label_files(tree: Tree, choices: Choices) -> Reading | FscilError | None:
    """Sets often come with the same labels in several formats. The one that labels the most photos counts."""
    index, readings, problems = PhotoIndex(tree.photos), list[Reading](), list[FscilError]()
    for read in _LABEL_FILES[-1:] if choices.column else _LABEL_FILES:
        found = _attempt(functools.partial(read, tree, index, choices))
        if isinstance(found, FscilError):
            problems.append(found)
        elif found and choices.labels in (None, *(file.name for file in found.used)):
            readings.append(found)
            if _covered(found) == len(tree.photos):
                return found
    if best := max(readings, key=_covered, default=None):
        best.skipped += [("a label file", str(problem).partition("\n")[0].rstrip(".")) for problem in problems]
    return best or next(iter(problems), None)


def _either(by_folder: Reading, by_file: Reading) -> Reading:
    """Folders may be classes, or only batches or dates. They agree with labels that group the photos alike."""
    folder_of = {label.file: label.text for label in by_folder.labels}
    pairs = {(folder_of.get(label.file), label.text) for label in by_file.labels}
    agree = len(pairs) == len({folder for folder, _ in pairs}) == len({text for _, text in pairs})
    if {folder for folder, _ in pairs} == {None} and not by_file.guessed:  # as for a test set beside class folders
        by_folder.labels += by_file.labels
        by_folder.how, by_folder.used = f"{by_folder.how} and {by_file.how}", by_file.used
        by_folder.skipped += by_file.skipped
        return by_folder
    if agree:
        in_words = not all(text.isdecimal() for _, text in pairs) or any(label.mark for label in by_file.labels)
        return (
            by_file
            if in_words and not by_file.guessed and _covered(by_file) >= _covered(by_folder)
            else _with_boxes(by_folder, by_file)
        )
    raise _which(f"The folders and {by_file.source} give different classes. Which are meant?", [by_file, by_folder])


def _with_boxes(by_folder: Reading, by_file: Reading) -> Reading:
    own = {label.file: label for label in by_folder.labels}
    extra = [label._replace(text=own[label.file].text) for label in by_file.labels if label.file in own]
    by_folder.labels, by_folder.used = extra + by_folder.labels, by_file.used
    return by_folder


def _which(question: str, readings: Sequence[Reading]) -> UnclearError:
    results = {one.source: folders.describe([label.text for label in one.labels]) for one in readings}
    return UnclearError(question, "labels", results)


def _attempt(read: Callable[[], Reading | None]) -> Reading | FscilError | None:
    try:
        return read()
    except FscilError as error:
        return error


def _covered(reading: Reading) -> int:
    return len({label.file for label in reading.labels})


def _photos(labels: Sequence[Label], choices: Choices) -> list[LabelledPhoto]:
    """Spellings of one name are one class, and all that is said of one photo and one class is one entry."""
    spellings, names = dict[str, str](), dict[str, str]()
    for text in sorted({label.text for label in labels}):
        if _UNDECODED.search(text):
            raise _which_encoding(text, choices.encoding)
        name = class_name(text)
        names[text] = spellings.setdefault(name_key(name), name)
    order, said = {name: place for place, name in enumerate(spellings.values())}, dict[tuple[File, str], list[Label]]()
    for label in labels:
        said.setdefault((label.file, names[label.text]), []).append(label)
    photos = (
        LabelledPhoto(
            file,
            name,
            next((one.split for one in each if one.split), None),
            tuple({one.mark: 0 for one in each if one.mark}),
        )
        for (file, name), each in said.items()
    )
    return sorted(photos, key=lambda photo: (order[photo.label], photo.file.path.parts))


def _which_encoding(text: str, tried: str | None) -> FscilError:
    if tried:
        return FscilError(f'The class name "{text}" is not in {tried} either. Try another encoding, or rename it.')
    raw, readings = text.encode(errors="surrogateescape"), dict[str, str]()
    for code_page in _CODE_PAGES:
        with suppress(UnicodeDecodeError):
            readings.setdefault(raw.decode(code_page), code_page)
    question = (
        f'The class name "{text}" is not in UTF-8. Which of these is it? Saving or zipping it as UTF-8 works too.'
    )
    return UnclearError(question, "encoding", {code_page: name for name, code_page in readings.items()})
