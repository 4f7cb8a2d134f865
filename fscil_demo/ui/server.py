"""Wires the page to its actions, and serves it."""

import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.blocks import Block

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.examples import load_examples
from fscil_demo.history import History
from fscil_demo.paths import EXAMPLES
from fscil_demo.recognizer import Recognizer
from fscil_demo.ui.actions import Actions
from fscil_demo.ui.page import Page
from fscil_demo.ui.visitors import Visitors, is_loopback

_UPLOAD_SWEEP = (1800, 3600)  # every half hour, uploads older than an hour are deleted
_THEME = gr.themes.Base(
    primary_hue="orange", neutral_hue="slate", radius_size="lg", font=["system-ui", "sans-serif"]
).set(
    body_text_color_subdued="*neutral_600",
    button_primary_background_fill="*primary_700",
    button_primary_background_fill_hover="*primary_800",
)

log = logging.getLogger(__name__)


def build(visitors: Visitors) -> gr.Blocks:
    """Return the app."""
    examples = load_examples()
    with gr.Blocks(title="FSCIL Demo", analytics_enabled=False, delete_cache=_UPLOAD_SWEEP, fill_width=True) as app:
        page = Page(examples)
        actions = Actions(page, visitors)
        widgets = [widget for widget in vars(page).values() if isinstance(widget, Block) and widget is not page.tab]

        def on(triggers: Sequence[Any], handler: Callable[..., Any], inputs: Sequence[Any], **options: Any) -> None:
            # preprocess=False: see uploads.py.
            options = {"show_progress": "hidden", "api_visibility": "private", "concurrency_limit": 4} | options
            gr.on(triggers, handler, inputs, widgets, preprocess=False, **options)

        caller, form = [page.token, page.tab], [page.photos, page.name, page.description, page.title]
        on([app.load], actions.open, [page.token])
        on([page.photos.upload, page.photos.delete], actions.show_photos, [page.photos], trigger_mode="always_last")
        on(
            [page.fetch.click, page.title.submit],
            actions.fetch,
            [page.tab, page.title, page.name],
            show_progress="minimal",
            show_progress_on=page.description,
        )
        on([page.teach.click, page.name.submit], actions.teach, [*caller, *form], concurrency_limit=2)
        on([page.photo.input], actions.try_photo, [*caller, page.photo], trigger_mode="always_last")
        on([page.adopt.click], actions.adopt, [page.photos, page.photo])
        on([page.remove.click], actions.remove, [*caller, page.chosen])
        on([page.map_timer.tick], actions.await_umap, caller)
        for button, example in zip(page.examples, examples, strict=True):
            on([button.click], actions.pick(example), caller)
    return app.queue(api_open=False)


def run(model: Path, workspace: str, host: str | None, port: int | None, share: bool) -> None:
    """Load the model and serve the page until interrupted."""
    on_space = bool(os.environ.get("SPACE_ID"))
    host = host or ("0.0.0.0" if on_space else "127.0.0.1")
    public = on_space or share or not is_loopback(host)
    recognizer = Recognizer.load(model)
    visitors = Visitors(recognizer.method, History(), None if public else workspace)
    log.info("Loading the encoders.")
    recognizer.enroll("warm-up", load_examples()[0].photos)  # in memory only: the first visitor should not wait
    visitors.projection.start()  # only now, so that its memory does not come on top of the peak of loading
    try:
        build(visitors).launch(
            server_name=host,
            server_port=port,
            share=share,
            theme=_THEME,
            css_paths=Path(__file__).with_name("style.css"),
            head_paths=Path(__file__).with_name("head.html"),
            allowed_paths=[str(EXAMPLES)],
            max_file_size=limits.PHOTO_BYTES,
            footer_links=[],
            ssr_mode=False,
            run_history=False,
        )
    except OSError as error:
        raise FscilError(f"Cannot listen on {host}, port {port or 7860}. Choose another with --port.") from error
