"""The widgets of the one screen. ``actions.py`` says what they do."""

from collections.abc import Sequence

import gradio as gr

from fscil_demo import limits
from fscil_demo.examples import Example
from fscil_demo.photos import SUFFIXES
from fscil_demo.ui import markup
from fscil_demo.ui.tab import Tab

TRY_HINT = markup.hint("Add a photo, and the answer appears here.")


class Page:
    """Lays the widgets out, inside a ``gr.Blocks``."""

    def __init__(self, examples: Sequence[Example]) -> None:
        # The secret is public, and fixed so that a token outlives a restart. The token is what is unguessable.
        self.token = gr.BrowserState("", storage_key="fscil-demo-workspace", secret="fscil-demo")
        self.tab = gr.State(Tab())
        with gr.Row(elem_id="top"):
            gr.HTML(
                "<h1>Teach it something new</h1>"
                "<p>Show it a few photos and give a name. It learns at once and keeps what it knew.</p>",
                scale=3,
            )
            self.figures = gr.HTML(elem_id="figures", scale=2)
        with gr.Row(elem_id="examples"):
            gr.HTML(markup.hint("No photos at hand? Pick a made-up object:"))
            self.examples = [
                gr.Button(example.name, icon=example.photos[0], size="md", scale=0, min_width=0) for example in examples
            ]
        with gr.Row():
            with gr.Column(scale=3, min_width=300, elem_classes="card"):
                self._teach()
            with gr.Column(scale=3, min_width=300, elem_classes="card"):
                self._try()
            with gr.Column(scale=5, min_width=320, elem_classes="card"):
                self._map()
        with gr.Row():
            with gr.Column(min_width=300, elem_classes="card"):
                self._classes()
            with gr.Column(min_width=300, elem_classes="card"):
                _heading("History")
                self.history = gr.HTML(elem_id="history")
        self.storage = gr.HTML(elem_id="storage")

    def _teach(self) -> None:
        _heading("1 · Teach")
        self.photos = gr.Gallery(
            label="A few photos of one thing",
            file_types=["image", *SUFFIXES],
            sources=["upload", "clipboard"],
            interactive=True,
            columns=3,
            height=220,
            object_fit="cover",
            allow_preview=False,
            buttons=[],
            elem_id="photos",
        )
        self.name = gr.Textbox(label="Name", placeholder="my mug", max_length=limits.NAME_CHARACTERS, max_lines=1)
        with gr.Accordion("Add a description (optional)", open=False):
            self.description = gr.Textbox(
                label="Description", placeholder="What it is, in English", lines=2, max_lines=5
            )
            self.title = gr.Textbox(label="Wikipedia title", placeholder="Axolotl", max_lines=1)
            self.fetch = gr.Button("Fetch from Wikipedia", size="md")
            self.credit = gr.HTML(elem_id="credit")
        self.teach = gr.Button("Teach", variant="primary", elem_id="teach")
        self.progress = gr.HTML(elem_id="progress")

    def _try(self) -> None:
        _heading("2 · Try")
        self.photo = gr.Image(
            label="Another photo",
            type="filepath",
            height=220,
            buttons=[],
            webcam_options=gr.WebcamOptions(mirror=False),
            elem_id="photo",
        )
        self.answer = gr.HTML(TRY_HINT, elem_id="answer")
        self.adopt = gr.Button("Teach it from this photo", size="md", visible=False)

    def _map(self) -> None:
        _heading("3 · See where it lands")
        self.map = gr.Plot(show_label=False, container=False, elem_id="map")
        self.map_note = gr.HTML(elem_id="map-note")
        self.map_timer = gr.Timer(2, active=False)

    def _classes(self) -> None:
        _heading("Your classes")
        self.classes = gr.HTML(elem_id="classes")
        with gr.Row(visible=False) as self.removal:
            # Any value is let through, since another tab may have taught it; the workspace checks it.
            self.chosen = gr.Dropdown(label="Class to remove", allow_custom_value=True, container=False, scale=2)
            self.remove = gr.Button("Remove it and its photos", size="md", scale=1, min_width=200)
        self.removed = gr.HTML(elem_id="removed")


def _heading(title: str) -> None:
    gr.HTML(f"<h2>{title}</h2>")
