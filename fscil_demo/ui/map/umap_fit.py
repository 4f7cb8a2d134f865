"""Fits UMAP in a process of its own: ``python umap_fit.py DISTANCES.npy LAYOUT.npy``.

numba compiles for up to a minute on first use and holds the interpreter meanwhile, so inside the
app's process it would stall the page. Here it also takes its memory with it when it ends.
"""

import os
import sys
from pathlib import Path

import numpy as np
import umap


def main(distances_file: Path, layout_file: Path) -> None:
    """Write the (classes, 2) layout of a (classes, classes) distance matrix."""
    distances = np.load(distances_file)
    reducer = umap.UMAP(
        n_neighbors=min(8, len(distances) - 1),
        min_dist=0.6,
        metric="precomputed",
        random_state=0,
        n_jobs=1,
        compatibility_layout=True,
    )
    partial = layout_file.with_suffix(f".{os.getpid()}.npy")
    np.save(partial, reducer.fit_transform(distances))
    partial.replace(layout_file)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
