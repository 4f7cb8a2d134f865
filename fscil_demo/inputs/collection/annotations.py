"""Labels with boxes, as COCO, Pascal VOC and YOLO write them."""

import json
import re
from xml.etree import ElementTree

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.inputs.collection.labels import Choices, Label, Mark, Reading, read_text, split_in, split_of
from fscil_demo.inputs.collection.lookup import PhotoIndex, class_list
from fscil_demo.inputs.files import File
from fscil_demo.inputs.tree import Tree

_YOLO_START = re.compile(r"\s*\d+(\.0+)?(\s+[-+.\deE]+){4}")
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
_NO_BOX = "nothing is marked in it"


def read_coco(tree: Tree, index: PhotoIndex, choices: Choices) -> Reading | None:
    """One JSON file for each split, with ``images``, ``categories`` and ``annotations``."""
    reading = Reading("", "COCO annotations", unlabelled=_NO_BOX)
    for file in tree.named(".json"):
        text = read_text(file, choices.encoding)
        if not all(f'"{key}"' in text for key in ("images", "categories", "annotations")) or '"segments_info"' in text:
            continue
        try:
            content, photos = json.loads(text), {}
            names = {one["id"]: str(one["name"]) for one in content["categories"]}
            for image in content["images"]:
                size = (float(image["width"]), float(image["height"])) if image.get("width") else None
                photos[image["id"]] = index.find(f"{split_of(file.path.stem) or '.'}/{image['file_name']}", file), size
                if not photos[image["id"]][0]:
                    reading.skipped.append((str(image["file_name"]), f"listed in {file.name}, but not there"))
            for one in content["annotations"]:
                (photo, size), mark = photos[one["image_id"]], None
                if one.get("bbox") and not one.get("iscrowd"):
                    x, y, width, height = map(float, one["bbox"][:4])
                    mark = Mark((x, y, x + width, y + height), size=size)
                reading.labels += (
                    [Label(photo, names[one["category_id"]], split_in(photo, file), mark)] if photo else []
                )
        except _MALFORMED as error:
            raise _damaged(file, "COCO", error) from error
        reading.used.append(file)
    return _finished(reading)


def read_voc(tree: Tree, index: PhotoIndex, choices: Choices) -> Reading | None:
    """One XML file for each photo. Its own name counts first: files get renamed, and what is inside does not."""
    reading, splits = Reading("", "Pascal VOC annotations", unlabelled=_NO_BOX), dict[File | None, str | None]()
    lists = [file for file in tree.named("train.txt", "val.txt", "test.txt") if "ImageSets/Main/" in file.name]
    for file in lists:
        names = read_text(file, choices.encoding).split()
        splits |= dict.fromkeys((index.find(name, file) for name in names), split_of(file.path.stem))
    for file in tree.named(".xml"):
        if "<annotation" not in (text := read_text(file, choices.encoding)):
            continue
        try:
            root = ElementTree.fromstring(
                text.encode(errors="surrogateescape"), ElementTree.XMLParser(encoding="utf-8")
            )
        except ElementTree.ParseError:  # it may be in the encoding that it declares
            root = _declared(file)
        try:
            written = root.findtext("filename") or ""
            names = [written] * (written.rpartition(".")[0] == file.path.stem) + [file.path.stem, written]
            if not (photo := next(filter(None, (index.find(name, file) for name in names if name)), None)):
                continue
            width, height = (float(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
            for one in root.iterfind("object"):
                corners = [one.findtext(f"bndbox/{side}") or "" for side in ("xmin", "ymin", "xmax", "ymax")]
                mark = (
                    Mark(tuple(map(float, corners)), size=(width, height) if width else None) if any(corners) else None
                )
                reading.labels.append(
                    Label(photo, one.findtext("name") or "", splits.get(photo) or split_in(photo, file), mark)
                )
        except _MALFORMED as error:
            raise _damaged(file, "Pascal VOC", error) from error
        reading.used.append(file)
    reading.used += lists * bool(reading.labels)
    return _finished(reading)


def read_yolo(tree: Tree, index: PhotoIndex, choices: Choices) -> Reading | None:
    """One text file for each photo. A line has a class's number, and a box or an outline in shares of the photo."""
    reading, lists, empty = Reading("", "YOLO annotations", unlabelled=_NO_BOX), {}, []
    for file in (file for file in tree.named(".txt") if index.candidates(file.path.stem)):
        if not _YOLO_START.match(text := read_text(file, choices.encoding)):
            empty += [file] * (not text.strip())
            continue
        if file.path.parent not in lists:
            lists[file.path.parent] = class_list(tree, file, choices.encoding)
        if not (found := lists[file.path.parent]):
            raise FscilError(
                f"{file.name} is a YOLO annotation, but nothing names its classes. Add the data.yaml or classes.txt."
            )
        photo = index.find(file.path.stem, file)
        for line in filter(str.strip, text.splitlines()):
            try:
                number, *values = map(float, line.split())
                mark = Mark(_yolo_corners(values), in_shares=True)
            except ValueError as error:
                raise _damaged(file, "YOLO", error) from error
            if number not in found[1]:
                raise FscilError(f"{file.name} has class {number:g}, which {found[0].name} does not list.")
            reading.labels += [Label(photo, found[1][int(number)], split_in(photo, file), mark)] if photo else []
        reading.used.append(file)
    reading.used += [*empty, *(found[0] for found in lists.values() if found)]
    return _finished(reading)


def _yolo_corners(values: list[float]) -> tuple[float, ...]:
    if len(values) > 5 and len(values) % 2 == 0 and max(values) < 1.5:  # an outline; key points' flags reach 2
        return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    x, y, width, height = values[:4]
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _declared(file: File) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(file.read(limits.LABEL_FILE_BYTES))
    except (ElementTree.ParseError, *_MALFORMED) as error:
        raise _damaged(file, "Pascal VOC", error) from error


def _finished(reading: Reading) -> Reading | None:
    if not reading.labels:
        return None
    reading.source = reading.used[0].name
    return reading


def _damaged(file: File, kind: str, error: Exception) -> FscilError:
    reason = f"{error} is missing" if isinstance(error, KeyError) else error
    return FscilError(f"{file.name} is not a sound {kind} annotation ({reason}). Mend it, or export the set again.")
