"""The benchmarks' data sets, from their official layouts or from copies that the app's reader knows."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fscil_demo.errors import FscilError
from fscil_demo.inputs.collection.collection import Collection
from fscil_demo.inputs.files import File
from fscil_demo.inputs.names import name_key
from fscil_demo.inputs.tree import open_tree
from trainer.data.archives import cifar_folders, unpacked
from trainer.data.classes import Classes, read_lines

Reader = Callable[[Path], Collection]

_TEST_FOLDERS = ("test", "val")
_IMAGENET_SUBSET = 100
_WORDNET_ID = re.compile(r"n\d{8}")


@dataclass(frozen=True)
class DataSet:
    """Training and test photos of the same classes, in the protocol's order."""

    train: Classes
    test: Classes


@dataclass(frozen=True)
class Benchmark:
    """A data set's reader, and its standard protocol."""

    read: Callable[[Path, Path | None, Reader], DataSet]
    classes: int | None = None
    base_classes: int | None = None
    ways: int = 5


def load(name: str, data: Path, splits: Path | None, read: Reader) -> DataSet:
    """Return the data set, or refuse it by name. ``read`` opens any copy that is not in an official layout."""
    benchmark = BENCHMARKS[name]
    try:
        dataset = benchmark.read(data, splits, read)
    except FscilError as error:
        raise FscilError(f"Cannot load {name}. {error}") from error
    if benchmark.classes and len(dataset.train) != benchmark.classes:
        raise FscilError(
            f"{name} has {benchmark.classes} classes, but {data} has {len(dataset.train)}. "
            "For other data, use `benchmark folders`."
        )
    return DataSet(dataset.train, {name: dataset.test.get(name, []) for name in dataset.train})


def spelt_as(dataset: DataSet, names: Sequence[str]) -> DataSet:
    """Return the data set with these spellings for its classes, where they differ only in letter case."""
    spellings = {name_key(name): name for name in names}
    return _renamed(dataset, lambda name: spellings.get(name_key(name), name))


def _folders(root: Path, _splits: Path | None, read: Reader, test_share: float = 1 / 3) -> DataSet:
    collection = read(root)
    if not collection.splits - {None, "train"}:
        return _hold_out(collection.classes(), test_share)
    test = "test" if "test" in collection.splits else "validation"
    return DataSet(collection.only(["train", None]).classes(), collection.only([test]).classes())


def _hold_out(classes: Classes, share: float) -> DataSet:
    """The test photos are fixed: no option or seed moves them."""
    test = {name: random.Random(name).sample(files, round(share * len(files))) for name, files in classes.items()}
    held = {name: set(files) for name, files in test.items()}
    return DataSet({name: [file for file in files if file not in held[name]] for name, files in classes.items()}, test)


def _cifar(root: Path, splits: Path | None, read: Reader) -> DataSet:
    return _folders(cifar_folders(unpacked(root)), splits, read, test_share=1 / 6)


def _cub(root: Path, splits: Path | None, read: Reader) -> DataSet:
    root = unpacked(root)
    if (root / "CUB_200_2011.tgz").is_file() and not (root / "CUB_200_2011").is_dir():
        root = unpacked(root / "CUB_200_2011.tgz")
    root = root / "CUB_200_2011" if (root / "CUB_200_2011").is_dir() else root
    if (root / "images.txt").is_file():
        is_training = _table(root / "train_test_split.txt")
        dataset = DataSet(defaultdict(list), defaultdict(list))
        for number, file in sorted(_table(root / "images.txt").items(), key=lambda item: item[1]):
            if number not in is_training or not (root / "images" / file).is_file():
                raise FscilError(f"images.txt lists {file}, which is missing from images or train_test_split.txt.")
            part = dataset.train if is_training[number] == "1" else dataset.test
            part[Path(file).parent.name.replace("_", " ")].append(File.on_disk(root / "images" / file, file))
    else:
        dataset = _folders(root, splits, read, test_share=1 / 2)
    return _renamed(dataset, lambda folder: re.sub(r"^\d+\.", "", folder))


def _imagenet(root: Path, splits: Path | None, read: Reader) -> DataSet:
    """Photos are found at any depth, by a WordNet id that starts their name or is their folder's."""
    photos: Classes = defaultdict(list)
    with open_tree(root := unpacked(root)) as tree:
        for file in tree.photos:
            if found := _WORDNET_ID.match(file.path.name) or _WORDNET_ID.match(Path(file.origin).parent.name):
                photos[found[0]].append(file)
    if not photos:
        return _folders(root, splits, read, test_share=1 / 6)
    if len(photos) > _IMAGENET_SUBSET and splits:  # all of ImageNet: the lists say which hundred
        lines = (line for path in splits.glob("session_*.txt") for line in read_lines(path))
        wanted = {found[0] for line in lines if (found := _WORDNET_ID.search(line))}
        photos = {wordnet_id: files for wordnet_id, files in photos.items() if wordnet_id in wanted}
    classes = {wordnet_id: sorted(photos[wordnet_id], key=lambda file: file.path.name) for wordnet_id in sorted(photos)}

    if splits and (splits / "test.csv").is_file():
        listed = {line.partition(",")[0] for line in read_lines(splits / "test.csv")}
        dataset = _divide(classes, lambda file: file.path.name in listed)
    else:
        dataset = _divide(classes, lambda file: any(part in _TEST_FOLDERS for part in file.path.parts))
        if not all(dataset.train.values()) or not all(dataset.test.values()):  # few-shot copies split by class
            dataset = _hold_out(classes, 1 / 6)
    names = _table(splits / "names.txt") if splits and (splits / "names.txt").is_file() else {}
    return _renamed(dataset, lambda wordnet_id: names.get(wordnet_id) or _imagenet_name(wordnet_id))


def _divide(classes: Classes, is_test: Callable[[File], bool]) -> DataSet:
    train = {name: [file for file in files if not is_test(file)] for name, files in classes.items()}
    return DataSet(train, {name: [file for file in files if is_test(file)] for name, files in classes.items()})


def _imagenet_name(wordnet_id: str) -> str:
    from timm.data import ImageNetInfo

    try:
        return ImageNetInfo().label_name_to_description(wordnet_id).partition(",")[0]
    except KeyError:
        raise FscilError(f"{wordnet_id} is not an ImageNet class. Name it in names.txt under --splits.") from None


def _renamed(dataset: DataSet, rename: Callable[[str], str]) -> DataSet:
    names: dict[str, str] = {}
    for old in dataset.train:
        new = rename(old)
        names[old] = f"{new} ({old})" if new in names.values() else new  # ImageNet has two cranes
    return DataSet(*({names[old]: part.get(old, []) for old in names} for part in (dataset.train, dataset.test)))


def _table(path: Path) -> dict[str, str]:
    """Read lines of a key, a space and a value."""
    return {key: value.strip() for key, _, value in (line.partition(" ") for line in read_lines(path))}


BENCHMARKS = {
    "cifar100": Benchmark(_cifar, classes=100, base_classes=60),
    "mini-imagenet": Benchmark(_imagenet, classes=100, base_classes=60),
    "cub200": Benchmark(_cub, classes=200, base_classes=100, ways=10),
    "imagenet100": Benchmark(_imagenet, classes=100, base_classes=60),
    "folders": Benchmark(_folders),
}
