"""Widgets that Gradio lacks. Its own photo widgets leave uploads on the disk and fail on a bad file with no message."""

from collections.abc import Callable
from typing import Any

import gradio as gr

from fscil_demo.inputs import archives
from fscil_demo.inputs.photos import SUFFIXES

PHOTO_TYPES = ",".join(("image/*", *SUFFIXES, ".jpg_large"))
ARCHIVE_TYPES = ",".join(archives.SUFFIXES)


class WidgetEvent(gr.EventData):
    """An event, with what its widget sent along."""

    def __init__(self, target: Any, data: Any) -> None:
        super().__init__(target, data)
        self.sent: dict[str, Any] = data if isinstance(data, dict) else {}


def panel(elem_id: str | None, *actions: str, value: str = "", **options: Any) -> gr.HTML:
    """Return a piece of HTML whose ``markup.button``s each fire one of these actions."""
    senders = ", ".join(f"{name}: (data) => trigger('do_{name}', data)" for name in actions)
    return gr.HTML(
        value, js_on_load=f"fscil.buttons(element, {{{senders}}})" if actions else None, elem_id=elem_id, **options
    )


def box_panel(elem_id: str, *actions: str, value: str = "") -> gr.HTML:
    """Return a panel that also fires "box" when one is dragged. Wire it with ``Screen.on_files``: events take turns."""
    senders = ", ".join(f"{name}: (data) => trigger('do_{name}', data)" for name in (*actions, "box"))
    return gr.HTML(value, js_on_load=f"fscil.boxPanel(element, {{{senders}}}, {elem_id!r})", elem_id=elem_id)


def live_boxes() -> gr.HTML:
    """Return an unseen widget that draws its boxes on the live webcam."""
    return gr.HTML(js_on_load="watch('value', () => fscil.drawLive(element))", elem_id="live-boxes")


def action(widget: gr.HTML, name: str) -> Callable[..., Any]:
    """Return the listener for one of a panel's actions."""
    return getattr(widget, f"do_{name}")


def drop_zone(
    elem_id: str, prompt: str, limits: tuple[int, int], types: str = PHOTO_TYPES, folder: bool = False
) -> gr.HTML:
    """Return a place to drop, paste or choose files. It fires ``upload``.

    Args:
        limits: the most bytes in a file, and the most files.
    """
    paste = "data-paste" if types == PHOTO_TYPES else ""
    whole = '<label class="chip">Choose a folder<input type="file" webkitdirectory></label>' if folder else ""
    content = (
        f'<label class="drop" data-bytes="{limits[0]}" data-most="{limits[1]}" {paste}>{prompt}'
        f'<input type="file" multiple accept="{types}"></label>{whole}<p class="status hint" role="status"></p>'
    )
    return gr.HTML(content, js_on_load=f"fscil.dropZone(element, trigger, upload, {elem_id!r})", elem_id=elem_id)


def webcam(elem_id: str, live: bool) -> gr.HTML:
    """Return a webcam that fires ``input``: with one frame after another, or with a burst of shots."""
    burst = "" if live else '<button class="chip strong" data-camera="burst">Take shots while I turn it</button>'
    content = (
        f'<div class="webcam" {"data-live" * live}>'
        f'<button class="chip" data-camera="start">{"Live webcam" if live else "Use the webcam"}</button>'
        '<div class="view">'
        f'<div class="stage"><span class="boxed"><video muted playsinline></video></span></div>{burst}'
        '<button class="chip" data-camera="stop">Turn off</button></div><p class="status hint" role="status"></p></div>'
    )
    return gr.HTML(content, js_on_load=f"fscil.camera(element, trigger, {elem_id!r})", elem_id=elem_id)


def downloader() -> gr.HTML:
    """Return an unseen widget that downloads the link it is given."""
    script = "watch('value', () => element.querySelector('a')?.click())"
    return gr.HTML(js_on_load=script, elem_id="download")


def heading(title: str) -> None:
    """Add a card's title."""
    gr.Markdown(f"## {title}")
