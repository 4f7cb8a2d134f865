"""Photos' features, cached on disk so that a stopped run resumes and memory stays flat."""

import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import sqlite_utils
import torch
from torch import Tensor
from tqdm import tqdm

from fscil_demo.errors import FscilError
from fscil_demo.inputs.files import File
from fscil_demo.inputs.photos import load_photo
from fscil_demo.model.encoders.towers import BATCH, ImageTower, to_pixels
from fscil_demo.paths import cache_folder
from trainer.data.classes import MIN_PHOTOS, Classes, at_most, content_digest, report_skipped, require_photos


class FeatureCache:
    """Features keyed by a tower's weights and a file's content, so renames and other presets reuse them."""

    def __init__(self, towers: Sequence[ImageTower], path: Path | None = None) -> None:
        self._towers = {tower.key: tower for tower in towers}
        self._path = path or cache_folder() / "features.sqlite"

    def fill(self, files: Sequence[File]) -> set[File]:
        """Embed what is not cached yet. Returns the files that cannot be read, having named each."""
        unreadable: set[File] = set()
        with self._connect() as db, tqdm(total=len(files), desc="Embedding", unit="photo") as bar:
            for start in range(0, len(files), BATCH):
                batch = files[start : start + BATCH]
                unreadable |= self._fill_batch(db, batch)
                bar.update(len(batch))
        report_skipped(len(unreadable))
        return unreadable

    def embedded(self, classes: Classes, most: int | None = None, least: int = MIN_PHOTOS) -> Classes:
        """Embed up to ``most`` photos of each class, and return the classes without the unreadable ones."""
        chosen = at_most(classes, most)
        unreadable = self.fill([file for files in chosen.values() for file in files])
        readable = {name: [file for file in files if file not in unreadable] for name, files in chosen.items()}
        require_photos(readable, least, "readable photo")
        return readable

    def read(self, files: Sequence[File]) -> Tensor:
        """Return (files, dim) for files that ``fill`` has seen."""
        with self._connect() as db:
            digests = (content_digest(file.read()) for file in files)
            rows = [b"".join(_stored(db, key, digest) for key in self._towers) for digest in digests]
        return torch.from_numpy(np.stack([np.frombuffer(row, "<f2") for row in rows])).float()

    def _fill_batch(self, db: sqlite_utils.Database, files: Sequence[File]) -> set[File]:
        photos, unreadable = {}, set()
        for file in files:
            try:
                content = file.read()
                digest = content_digest(content)
                if not all(_stored(db, key, digest) for key in self._towers):
                    photos[digest] = load_photo(content, file.name)
            except FscilError as error:
                unreadable.add(file)
                tqdm.write(f"Skipped. {error}", sys.stderr)
        for key, tower in self._towers.items():
            missing = [digest for digest in photos if not _stored(db, key, digest)]
            if missing:
                features = tower(to_pixels([photos[digest] for digest in missing], tower.size)).numpy().astype("<f2")
                rows = [(key, digest, feature.tobytes()) for digest, feature in zip(missing, features, strict=True)]
                with db.atomic():
                    db.conn.executemany("insert or replace into features values (?, ?, ?)", rows)
        return unreadable

    @contextmanager
    def _connect(self) -> Iterator[sqlite_utils.Database]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite_utils.Database(sqlite3.connect(self._path, timeout=60))) as db:
                columns = {"tower": str, "photo": bytes, "feature": bytes}
                db.table("features").create(columns, pk=("tower", "photo"), if_not_exists=True)
                yield db
        except (OSError, sqlite3.Error) as error:
            raise FscilError(
                f"Cannot use the feature cache {self._path}: {error}. Delete it, or set FSCIL_CACHE to another folder."
            ) from error


def _stored(db: sqlite_utils.Database, tower: str, digest: bytes) -> bytes:
    row = db.execute("select feature from features where tower = ? and photo = ?", [tower, digest]).fetchone()
    return row[0] if row else b""
