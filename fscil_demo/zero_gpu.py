"""Bulk embedding on a ZeroGPU Space. All else stays on the CPU, so that a webcam cannot drain a visitor's quota.

Import this before torch. The decorated function runs in a forked process, with its arguments and
its result pickled, and it changes nothing in the app.
"""

import spaces  # isort: skip

import logging
from collections.abc import Sequence

import gradio as gr
import torch
from PIL import Image

from fscil_demo.model.device import Place
from fscil_demo.model.encoders import embed
from fscil_demo.model.method import Method
from fscil_demo.shots import Camera

_BULK_PHOTOS = 48  # fewer are done on the CPU before a GPU would have been granted
_PHOTOS_PER_CALL = 512
_SECONDS_PER_CALL = 20

log = logging.getLogger(__name__)


def bulk_camera(method: Method) -> Camera:
    """Return a camera that asks for the GPU when it has many photos. Call this before the app is launched."""
    has_gpu = torch.cuda.is_available()
    place = Place(torch.device("cuda"), torch.bfloat16) if has_gpu else Place(torch.device("cpu"), torch.float32)
    towers = method.towers_at(place)

    @spaces.GPU(duration=_SECONDS_PER_CALL)
    def embed_on_gpu(photos: list[Image.Image]) -> object:
        torch.set_num_threads(1)  # a fork has none of its parent's threads, and would wait for them
        return embed(towers, photos).numpy()

    def embed_many(photos: Sequence[Image.Image]) -> torch.Tensor:
        if len(photos) >= _BULK_PHOTOS:
            try:
                return torch.from_numpy(embed_on_gpu(list(photos)))
            except gr.Error as error:
                log.info("No GPU was granted, so the CPU embeds: %s", error)
        return method.embed(photos)

    return Camera(embed_many, _PHOTOS_PER_CALL)
