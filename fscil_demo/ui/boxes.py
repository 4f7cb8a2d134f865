"""HTML for photos with boxes on them. boxes.js makes them draggable, and draws the webcam's."""

import base64
import io
import json
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image
from torch import Tensor

from fscil_demo.inputs.boxes import WHOLE, Box
from fscil_demo.recognition.prediction import Detection
from fscil_demo.ui import markup

_HEAT_COLOUR, _HEAT_OPACITY, _SHADE_OPACITY = (255, 200, 0), 0.6, 0.65


def photo(jpeg: bytes, label: str, side: int, marks: Iterable[str], style: str = "", edit: str | None = None) -> str:
    """Return a whole photo with marks on it. Given ``edit``, a box drawn on it fires "box" with that argument."""
    editable = "" if edit is None else f' data-edit="{markup.text(edit)}"'
    image = f'<img alt="{markup.text(label)}" draggable="false" src="{markup.data_url(jpeg, side)}">'
    return f'<span class="boxed {style}"{editable}>{image}{"".join(marks)}</span>'


def plain(box: Box | None) -> str:
    """Return a box without a name, or nothing for the whole photo."""
    return f'<span class="box" {_at(box)}></span>' if box and box != WHOLE else ""


def named(box: Box, caption: str, number: int | None = None, chosen: bool = False) -> str:
    """Return a box with a caption. With a ``number``, the caption is a button that fires "pick"."""
    words = markup.name(caption)
    tag = f"<b>{words}</b>"
    if number is not None:
        tag = f'<button data-do="pick" data-arg="{number}" aria-pressed="{str(chosen).lower()}">{words}</button>'
    sides = " high" * (box.top < 0.1) + " far" * (box.left > 0.55)
    return f'<span class="box{" chosen" * chosen}{sides}" {_at(box)}>{tag}</span>'


def movable(box: Box, what: str) -> str:
    """Return a box that can be moved, and resized by its corners."""
    corners = "".join(f'<i data-sides="{sides}"></i>' for sides in ("0 1", "2 1", "0 3", "2 3"))
    label = markup.text(f"The box on {what}. Arrow keys move it, and with Shift they resize it.")
    style = "box movable" + " whole" * (box == WHOLE)
    return f'<span class="{style}" {_at(box)} tabindex="0" role="group" aria-label="{label}">{corners}</span>'


def heat(values: Tensor) -> str:
    """Return (rows, columns) values from 0 to 1 as a glow, with the rest of the photo in shade."""
    glow = values.numpy()[..., None]
    opacity = 255 * (_HEAT_OPACITY * glow + _SHADE_OPACITY * (1 - 3 * glow).clip(0))
    pixels, buffer = np.dstack([(3 * glow).clip(0, 1) * _HEAT_COLOUR, opacity]).astype(np.uint8), io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return f'<img class="heat" alt="" src="data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}">'


def live(detections: Sequence[Detection]) -> str:
    """Return the value of a ``widgets.live_boxes``."""
    listed = json.dumps([{"label": one.label, "box": one.box} for one in detections if one.box != WHOLE])
    return f'<i data-boxes="{markup.text(listed)}"></i>'


def _at(box: Box) -> str:
    sides = f"left:{box.left:.2%};top:{box.top:.2%};width:{box.right - box.left:.2%};height:{box.bottom - box.top:.2%}"
    return f'style="{sides}"'
