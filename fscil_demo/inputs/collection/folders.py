"""Classes that are named by folders, or by the photos' own names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fscil_demo.errors import FscilError, UnclearError
from fscil_demo.inputs.collection.labels import Label, Reading, plain_split, split_in, split_of
from fscil_demo.inputs.files import File
from fscil_demo.inputs.names import count, listed
from fscil_demo.inputs.tree import Tree

_CONTAINER = re.compile(
    r"(all[ _-]?)?(jpe?g|png|(jpe?g|png|raw)?[ _-]?(images?|imgs?)|photos?|pictures?|pics|data(set)?|files)"
)
_MASKS = re.compile(r"masks?|labels?|annotations?|segmentations?(class|object)?|ground[ _-]?truth|trimaps?")
_UNLABELLED = re.compile(r"un(label+ed|sorted|known)|extra|misc")
_TEACHABLE_MACHINE = re.compile(r"(.+)-!-\d+(\.\w+)?")
_NUMBERED = re.compile(r"(.*[^\W\d_].*?)[ ._-]+\(?\d+\)?(\.\w+)?")
_CAMERAS = re.compile(r"img|dsc.?|pxl|image|photo|frame|screenshot.*", re.IGNORECASE)


class _Placed(NamedTuple):
    file: File
    folders: tuple[str, ...]
    split: str | None = None


def read_folders(tree: Tree, level: int | None) -> Reading | None:
    """A class is a folder just inside any wrapping folders and splits. Photos deeper down count for it."""
    reading = Reading("folders", "the folders' names", unlabelled="in no class's folder")
    placed = list(_simplified([_Placed(file, file.path.parts[:-1]) for file in tree.photos], reading))
    if tree.top and not any(one.split for one in placed) and not (_is_container(tree.top) or plain_split(tree.top)):
        placed = [one._replace(folders=(tree.top, *one.folders)) for one in placed]
    wrapper, placed = _unwrapped(placed)
    if wrapper and (level == 0 or not any(one.folders for one in placed)):  # the one folder is the one class
        reading.labels = [Label(one.file, wrapper, one.split) for one in placed]
        return reading
    if level is None and wrapper:
        _ask_if_one_class(wrapper, placed, tree.name)
    if not (placed := [one for one in placed if one.folders]):
        return None
    depth = max(len(one.folders) for one in placed)
    if level is not None and not 1 <= level <= depth:
        raise FscilError(f"The folders in {tree.name} have {count(depth, 'level')}. Choose from 1 to {depth}.")
    names = _names(placed, level or 1)
    reading.labels = [Label(one.file, name, one.split) for one, name in zip(placed, names, strict=True)]
    if level is None and _is_nested(placed):
        choices = {str(each): describe(_names(placed, each)) for each in range(2, min(depth, 6) + 1)}
        reading.alternative = UnclearError(
            "The folders are nested. The top level can name the classes, and so can a deeper one.", "level", choices
        )
    return reading


def read_teachable_machine(tree: Tree) -> Reading | None:
    """Its projects hold flat files named ``CLASS-!-N.jpg``. A class's name may have a slash."""
    manifests = tree.named("manifest.json")
    start = len(manifests[0].name) - len("manifest.json") if manifests else None
    names = (file.path.name if start is None else file.name[start:] for file in tree.photos)
    labels = [
        Label(f, m[1]) for f, name in zip(tree.photos, names, strict=True) if (m := _TEACHABLE_MACHINE.fullmatch(name))
    ]
    return Reading("names", "Teachable Machine's file names", labels, manifests) if labels else None


def read_names(tree: Tree) -> Reading | None:
    """Names such as ``cat.12.jpg`` and ``dog (3).jpg`` may hold classes."""
    found = ((file, _NUMBERED.fullmatch(file.path.name)) for file in tree.photos)
    labels = [
        Label(file, match[1], split_in(file)) for file, match in found if match and not _CAMERAS.fullmatch(match[1])
    ]
    return (
        Reading("names", "the photos' names", labels) if 1 < len({one.text for one in labels}) < len(labels) else None
    )


def describe(labels: Sequence[str]) -> str:
    """Return "3 classes (a, b and c)"."""
    names = sorted({*labels})
    return f"{count(len(names), 'class')} ({listed(names)})"


def _simplified(placed: list[_Placed], reading: Reading) -> Iterator[_Placed]:
    """Take out of each path the folders that name a split or only hold photos, and leave masks out."""
    waiting = [(0, placed)]
    while waiting:
        depth, group = waiting.pop()
        children: dict[str, list[_Placed]] = {}
        for one in group:
            if len(one.folders) > depth:
                children.setdefault(one.folders[depth], []).append(one)
            else:
                yield one
        if any(map(_is_container, children)):
            for masks in [name for name in children if _MASKS.fullmatch(name.lower()) and _masks_of(children, name)]:
                reading.skipped += [(one.file.name, "a mask") for one in children.pop(masks)]
        splits = _split_folders(children, depth)
        known = _split_classes(children, splits)
        for name, inside in children.items():
            # Beside splits, another folder is a further part of the set if it has the same classes.
            if (
                splits
                and name not in splits
                and known.isdisjoint(f.casefold() for one in inside for f in one.folders[depth + 1 :])
            ):
                reading.skipped += [(one.file.name, "in no split's folder") for one in inside]
            elif splits or (len(children) == 1 and _is_container(name)):
                moved = [
                    _Placed(f, (*at[:depth], *at[depth + 1 :]), splits.get(name, split)) for f, at, split in inside
                ]
                waiting.append((depth, moved))
            else:
                waiting.append((depth + 1, inside))


def _masks_of(children: dict[str, list[_Placed]], name: str) -> bool:
    """A folder "mask" is a class, unless it pairs up with a folder of images and nothing else is there."""
    others = [other for other in children if not _MASKS.fullmatch(other.lower())]
    return all(map(_is_container, others)) and len(children[name]) <= sum(len(children[other]) for other in others)


def _split_folders(children: dict[str, list[_Placed]], depth: int) -> dict[str, str]:
    """A folder "train" beside "plane" is a class, and so are "toy train" and "test tube"."""
    splits = {name: split for name in children if (split := split_of(name))}
    inner = {
        name: {one.folders[depth + 1].casefold() for one in children[name] if one.folders[depth + 1 :]}
        for name in splits
    }
    inner = {name: {each for each in names if not _is_container(each)} for name, names in inner.items()}
    plain = [name for name in splits if plain_split(name)]
    if len(children) == 1:
        return splits if plain else {}
    shared = sum(map(len, inner.values())) > len(set().union(*inner.values()))
    all_are = len(plain) == len(children) or (len(splits) == len(children) and any(inner.values()))
    with_classes = any(len(inner[name]) > 1 for name in plain)
    beside = len(plain) > 1 or any(_UNLABELLED.fullmatch(name.lower()) for name in children)
    return splits if all_are or (shared and len({*splits.values()}) > 1) or (with_classes and beside) else {}


def _split_classes(children: dict[str, list[_Placed]], splits: Iterable[str]) -> set[str]:
    return {folder.casefold() for name in splits for one in children[name] for folder in one.folders[-2:]}


def _is_container(name: str) -> bool:
    return bool(_CONTAINER.fullmatch(name.lower()))


def _unwrapped(placed: list[_Placed]) -> tuple[str, list[_Placed]]:
    """Return the innermost folder that holds everything, and the paths from there.

    A cover picture or an unlabelled test set beside a folder of folders does not make that folder a class.
    """
    wrapper = ""
    while len(tops := {one.folders[0] for one in placed if one.folders}) == 1:
        inside = [one._replace(folders=one.folders[1:]) for one in placed if one.folders]
        if len(inside) < len(placed) and len({one.folders[0] for one in inside if one.folders}) < 2:
            break
        (wrapper,), placed = tops, inside
    return wrapper, placed


def _ask_if_one_class(wrapper: str, placed: Sequence[_Placed], where: str) -> None:
    """Photos beside folders are strays if they are few. If not, the folders may be parts of one class."""
    loose = sum(not one.folders and not one.split for one in placed)
    sizes = Counter(one.folders[0] for one in placed if one.folders)
    if loose > 1 and loose >= min(sizes.values()):
        raise UnclearError(
            f"The folder {wrapper} in {where} has {count(loose, 'photo')} beside its folders. What are the classes?",
            "level",
            {"0": describe([wrapper]), "1": describe([*sizes]) + ", without those photos"},
        )


def _is_nested(placed: Sequence[_Placed]) -> bool:
    """Say whether some top folder holds only folders, as a category of classes would."""
    inside: dict[str, set[tuple[str, ...]]] = {}
    for one in placed:
        inside.setdefault(one.folders[0], set()).add(one.folders[1:])
    return any(len(paths) > 1 and () not in paths for paths in inside.values())


def _names(placed: Sequence[_Placed], level: int) -> list[str]:
    """Folders of one name under different parents are different classes, and get their parents' names too."""
    paths = [one.folders[:level] for one in placed]
    uses = Counter(path[-1].casefold() for path in {tuple(map(str.casefold, path)) for path in paths})
    return [path[-1] if uses[path[-1].casefold()] == 1 else " ".join(path) for path in paths]
