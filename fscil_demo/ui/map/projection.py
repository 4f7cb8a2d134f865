"""The map's coordinates: a UMAP of the base prototypes, into which all else is placed without moving them."""

import hashlib
import logging
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fscil_demo.paths import cache_folder

Array = NDArray[np.floating]

MIN_UMAP_CLASSES = 5
_NEIGHBOURS = 5
_SHARPNESS = 15.0  # of the neighbours' memberships, in cosine
# A visitor's photos all differ from the base photos in one way, which would bunch unrelated classes together.
_SHARED_LOOK = 0.3
_UNIT = 0.03  # the distance, as a share of the map's width, at which two points count as half near
_CLOSE_UP = 0.19  # how far a class's farthest photo is drawn from their mean
_LEAST_SPREAD = 0.1  # of a feature's length, so that nothing is blown up from next to nothing
_AXIS = np.linspace(-0.08, 1.08, 96, dtype=np.float32)
_GRID = np.stack(np.meshgrid(_AXIS, _AXIS), axis=-1).reshape(-1, 2)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    """Points on the map, in about [0, 1], with the unit vectors that they stand for."""

    kind: str  # "UMAP" or "PCA"
    centre: Array  # (dim,)
    vectors: Array  # (points, dim)
    points: Array  # (points, 2)
    base: int  # how many of the points are base classes
    crowding: Array  # (grid,): how hard the points push a newcomer away from each place

    def with_points(self, features: Array) -> "Layout":
        """Add (rows, dim) features one by one, so that later ones never move earlier ones.

        Each goes where a UMAP-style cross-entropy is least with all other points held still: its
        nearest neighbours attract it and every point repels it. One free point can be searched on
        a grid, which is quick, needs no seed, and cannot strand it between two distant clusters.
        """
        first = len(self.points)
        vectors = np.concatenate([self.vectors, _unit(features - self.centre)])
        points, crowding = np.resize(self.points, (len(vectors), 2)), self.crowding
        for index, cosines in enumerate(vectors[first:] @ vectors.T, first):
            cosines[self.base :] -= _SHARED_LOOK
            nearest = np.argsort(-cosines[:index])[:_NEIGHBOURS]
            memberships = np.exp(_SHARPNESS * (cosines[nearest] - cosines[nearest[0]]))
            attraction = np.log1p(_squared_distances(points[nearest])) @ (memberships / memberships.sum())
            points[index] = _GRID[np.argmin(attraction + crowding)]
            crowding = crowding + _repulsion(points[index : index + 1], room=1.4)
        return Layout(self.kind, self.centre, vectors, points, self.base, crowding)

    def close_up(self, row: int, prototype: Array, mean: Array, photos: Array) -> tuple[Array, Array]:
        """Return where to draw a class's plain mean and some of its (photos, dim), around its prototype at ``row``.

        At the map's own scale they would all be one point, so they are magnified together: distances
        from the mean keep their proportions. The arrow points as the map would move such a change.
        The photos' directions mean nothing; they fan out behind it.
        """
        lengths, shift = np.linalg.norm(photos - mean, axis=1), prototype - mean
        scale = _CLOSE_UP / max(lengths.max(), np.linalg.norm(shift), _LEAST_SPREAD * np.linalg.norm(mean))
        base_points = self.points[: self.base]
        across, up = (self.vectors[: self.base] @ shift) @ (base_points - base_points.mean(0))
        angles = np.arctan2(up, across) + np.concatenate([[0], np.linspace(0.3, 1.7, len(photos) + 2)[1:-1] * np.pi])
        heading, *fan = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        centre = self.points[row] - scale * np.linalg.norm(shift) * heading
        return centre, centre + np.maximum(scale * lengths, _CLOSE_UP / 2)[:, None] * np.array(fan)


class Projection:
    """The base layout. It is a PCA until UMAP, which can take a minute the first time, has finished."""

    def __init__(self, prototypes: Array) -> None:
        self._centre = prototypes.mean(0)
        self._vectors = _unit(prototypes - self._centre)
        left, strengths, _ = np.linalg.svd(self._vectors, full_matrices=False)
        self.layout = self._layout("PCA", (left * strengths)[:, :2])
        self.finished = threading.Event()
        self._file = cache_folder() / f"umap-{hashlib.sha256(prototypes.tobytes()).hexdigest()[:24]}.npy"
        if len(self._vectors) < MIN_UMAP_CLASSES or self._load():
            self.finished.set()

    def start(self) -> None:
        """Begin to fit UMAP in the background, unless the cache had it."""
        if not self.finished.is_set():
            threading.Thread(target=self._fit, daemon=True).start()

    def _fit(self) -> None:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory() as folder:
                distances = Path(folder) / "distances.npy"
                np.save(distances, (1 - self._vectors @ self._vectors.T).clip(0) * (1 - np.eye(len(self._vectors))))
                script = Path(__file__).with_name("umap_fit.py")
                subprocess.run([sys.executable, "-P", script, distances, self._file], check=True, capture_output=True)
            self._load()
        except (OSError, subprocess.CalledProcessError) as error:
            log.warning("UMAP failed, so the map stays a PCA: %s", getattr(error, "stderr", error))
        finally:
            self.finished.set()

    def _load(self) -> bool:
        try:
            self.layout = self._layout("UMAP", np.load(self._file))
        except (OSError, ValueError, EOFError):
            return False
        return True

    def _layout(self, kind: str, points: Array) -> Layout:
        points = ((points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-6)).astype(np.float32)
        return Layout(kind, self._centre, self._vectors, points, len(points), _repulsion(points))


def _unit(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


def _squared_distances(points: Array) -> Array:
    """Return (grid, points), in units of ``_UNIT``."""
    return ((_GRID[:, :1] - points[:, 0]) ** 2 + (_GRID[:, 1:] - points[:, 1]) ** 2) / _UNIT**2


def _repulsion(points: Array, room: float = 1.0) -> Array:
    # Only close by: far-reaching repulsion would push every newcomer to the edge of the map.
    return 2 * np.exp(-_squared_distances(points) / room**2).sum(1)
