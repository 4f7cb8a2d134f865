"""What the page shows of a workspace, as updates to its widgets."""

from typing import Any

import gradio as gr
from gradio.blocks import Block

from fscil_demo.recognizer import Prediction, Recognizer
from fscil_demo.ui import markup
from fscil_demo.ui.page import TRY_HINT, Page
from fscil_demo.ui.prototype_map import draw
from fscil_demo.ui.tab import Query, Tab
from fscil_demo.ui.visitors import Visit

Updates = dict[Block, Any]

_LISTED_CLASSES = 30
_LISTED_EVENTS = 30
_THUMBNAILS = 3


def show_classes(page: Page, visit: Visit) -> Updates:
    """Return the figures and the list of taught classes."""
    history, recognizer = visit.workspace.history, visit.workspace.recognizer()
    base, stored = recognizer.method.base, history.classes(visit.workspace.name)[::-1]
    listed = [(one, history.photos(one.id, _THUMBNAILS)) for one in stored[:_LISTED_CLASSES]]
    accuracy = recognizer.base_accuracy()
    return {
        page.figures: markup.figures(len(base.manifest.classes), len(stored), accuracy, len(base.tensors["probes"])),
        page.classes: markup.class_list(listed, len(stored) - len(listed)),
        page.removal: gr.update(visible=bool(stored)),
        page.chosen: gr.update(choices=[one.name for one in stored], value=stored[0].name if stored else None),
    }


def show_answer(page: Page, visit: Visit, tab: Tab) -> Updates:
    """Ask about the tab's photo, and return the answer, the map and the history."""
    workspace, query = visit.workspace, tab.query
    recognizer = workspace.recognizer()
    prediction = recognizer.predict_features(query.features)[0] if query else None
    if query and prediction and query.answers[-1:] != [prediction.label]:  # a new photo, or a new answer
        query.answers.append(prediction.label)
        workspace.record_predictions([query.file], [prediction])
    taught = {one.name for one in recognizer.taught}
    offer = "Wrong? Teach it from this photo" if prediction and prediction.label else "Teach it from this photo"
    return {
        page.answer: markup.answer(prediction, taught) if prediction else TRY_HINT,
        page.adopt: gr.update(visible=prediction is not None, value=offer),
        page.history: markup.timeline(workspace.history.events(workspace.name, _LISTED_EVENTS)),
        **show_map(page, visit, recognizer, query, prediction),
    }


def show_map(
    page: Page, visit: Visit, recognizer: Recognizer, query: Query | None, prediction: Prediction | None
) -> Updates:
    """Return the map, and keep the timer running until UMAP has replaced the PCA."""
    waiting = not visit.projection.finished.is_set()
    layout = visit.layout(recognizer)
    figure = draw(
        layout,
        recognizer.method.base.manifest.classes,
        [one.name for one in recognizer.taught],
        query.features[0].numpy() if query else None,
        prediction.label if prediction else None,
    )
    note = f"{layout.kind} of the prototypes: each class sits near those that look like it."
    return {
        page.map: figure,
        page.map_note: markup.hint(note + (" A finer layout is on its way." if waiting else "")),
        page.map_timer: gr.Timer(active=waiting),
    }
