"""Official downloads, unpacked once into the cache as ordinary photo files."""

import hashlib
import pickle
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from fscil_demo.errors import FscilError
from fscil_demo.paths import cache_folder

_ERRORS = (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, zlib.error)


def unpacked(data: Path) -> Path:
    """Return ``data`` if it is a folder, or else the folder into which this archive is unpacked."""
    if data.is_dir():
        return data
    if not data.exists():
        raise FscilError(f"There is no data set at {data}. Give its folder or its archive.")

    def unpack(target: Path) -> None:
        if zipfile.is_zipfile(data):
            shutil.unpack_archive(data, target, "zip")
        else:
            with tarfile.open(data) as archive:
                archive.extractall(target, filter="data")

    return _once(data, unpack)


def cifar_folders(root: Path) -> Path:
    """Return CIFAR-100 as class folders. Photos from the official files are named by their row numbers."""
    for name in ("cifar-100-python.tar.gz", "cifar-100-binary.tar.gz"):
        if (root / name).is_file():
            root = unpacked(root / name)
    for folder in (root, root / "cifar-100-python", root / "cifar-100-binary"):
        for marker, read in (("train", _read_pickled), ("train.bin", _read_binary)):
            if (folder / marker).is_file():
                return _once(folder / marker, lambda target: _write_cifar(read, folder, target))  # noqa: B023
    return root


def _once(source: Path, make: Callable[[Path], None]) -> Path:
    """Return a cached folder made from ``source``. It appears whole or not at all."""
    stat = source.stat()
    key = hashlib.sha256(f"{source.resolve()} {stat.st_size} {stat.st_mtime_ns}".encode()).hexdigest()[:24]
    target = cache_folder() / "data" / key
    if not target.exists():
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                partial = Path(scratch) / "data"
                make(partial)
                partial.rename(target)
        except (*_ERRORS, tarfile.TarError, zipfile.BadZipFile, pickle.UnpicklingError) as error:
            raise FscilError(f"Cannot unpack {source}: {error}. Download it again, or check the disk.") from error
    return target


def _write_cifar(read: Callable[[Path, str], tuple[list[str], np.ndarray]], folder: Path, target: Path) -> None:
    for part in ("train", "test"):
        names, pixels = read(folder, part)
        for row, name in enumerate(tqdm(names, desc=f"Unpacking {part}", unit="photo")):
            if not name.isidentifier():
                raise ValueError(f"{name!r} is not a CIFAR class")
            (target / part / name).mkdir(parents=True, exist_ok=True)
            image = Image.fromarray(pixels[row].reshape(3, 32, 32).transpose(1, 2, 0))
            image.save(target / part / name / f"{row:05}.bmp")


def _read_binary(folder: Path, part: str) -> tuple[list[str], np.ndarray]:
    rows = np.fromfile(folder / f"{part}.bin", np.uint8).reshape(-1, 2 + 3072)
    names = (folder / "fine_label_names.txt").read_text(encoding="ascii").split()
    return [names[label] for label in rows[:, 1]], rows[:, 2:]


def _read_pickled(folder: Path, part: str) -> tuple[list[str], np.ndarray]:
    names, batch = _unpickle(folder / "meta")["fine_label_names"], _unpickle(folder / part)
    return [names[label] for label in batch["fine_labels"]], batch["data"]


class _ArraysOnly(pickle.Unpickler):
    """CIFAR's Python version is a pickle. This reads its arrays and runs nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {"ndarray": np.ndarray, "dtype": np.dtype, "_reconstruct": np.empty(0).__reduce__()[0]}
        if module.partition(".")[0] == "numpy" and name in allowed:
            return allowed[name]
        raise pickle.UnpicklingError(f"it holds {module}.{name}, which CIFAR-100 does not")


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _ArraysOnly(file, encoding="latin1").load()
