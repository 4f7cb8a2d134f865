"""Which of a webcam's many shots are worth teaching."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from fscil_demo.inputs.photos import PhotoSource, load_photo

_BLOCKS = 24  # on a side; each averages away the sensor's noise
_CHANGED_BLOCKS = 12  # a small thing covers about this many
_LEAST_CHANGE = 10  # of 255, in those


def differing(frames: Sequence[PhotoSource], most: int) -> list[int]:
    """Return the places of the frames that differ most from each other. A frame that adds nothing is left out."""
    if not frames:
        return []
    small = [load_photo(frame).resize((_BLOCKS, _BLOCKS), Image.Resampling.BOX) for frame in frames]
    blocks = np.stack([np.asarray(each, np.float32).reshape(-1, 3) for each in small])
    blocks -= np.median(blocks - blocks[0], axis=1, keepdims=True)  # the exposure drifts

    def change(place: int) -> np.ndarray:
        return np.sort(abs(blocks - blocks[place]).max(2))[:, -_CHANGED_BLOCKS:].mean(1)

    kept = [len(frames) // 2]
    news = change(kept[0])
    while len(kept) < most and news.max() > _LEAST_CHANGE:
        kept.append(int(news.argmax()))
        news = np.minimum(news, change(kept[-1]))
    return sorted(kept)
