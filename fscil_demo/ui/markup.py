"""The page's pieces of HTML. Every text that a user can set goes through ``_text``."""

import base64
import html
from collections.abc import Sequence
from datetime import datetime

from fscil_demo.history import Event, StoredClass
from fscil_demo.model.method import Stage
from fscil_demo.names import taught_from
from fscil_demo.recognizer import Prediction
from fscil_demo.ui.tab import EDITED
from fscil_demo.wikipedia import LICENCE

TOP_CLASSES = 4


def _text(value: str) -> str:
    # Gradio treats some HTML as a template, so its marks are spelt as entities too.
    return html.escape(value).translate({ord(mark): f"&#{ord(mark)};" for mark in "${}`\\"})


def hint(message: str) -> str:
    """Return a quiet line that says what to do next."""
    return f'<p class="hint">{_text(message)}</p>'


def problem(message: str) -> str:
    """Return an error message."""
    return f'<p class="problem" role="alert">{_text(message)}</p>'


def figures(base: int, taught: int, accuracy: float, probes: int) -> str:
    """Return the counts and the base accuracy."""
    return (
        f'<dl class="figures"><div><dd>{base}</dd><dt>base classes</dt></div>'
        f"<div><dd>{taught}</dd><dt>taught by you</dt></div>"
        f'<div title="Measured just now on {probes} held-out photos of the base classes">'
        f"<dd>{accuracy:.1%}</dd><dt>base accuracy</dt></div></dl>"
    )


def stages(reports: Sequence[Stage], result: Event | None = None) -> str:
    """Return the stages of an enrollment so far, with the prompt-tuning loss."""
    losses: dict[str, list[float]] = {}
    for report in reports:
        losses.setdefault(report.title, []).extend([] if report.loss is None else [report.loss])
    items = "".join(f"<li>{_text(title)}{_loss_curve(values)}</li>" for title, values in losses.items())
    ending = f'<p class="success" role="status">{_text(result.summary())}.</p>' if result else ""
    return f'{ending}<ol class="stages {"done" if result else "running"}">{items}</ol>'


def _loss_curve(losses: Sequence[float]) -> str:
    if not losses:
        return ""
    top = max(*losses, 1e-9)
    points = " ".join(f"{2 + 10 * step},{20 - 18 * loss / top:.1f}" for step, loss in enumerate(losses))
    return (
        f'<span class="loss"><svg width="{10 * len(losses)}" height="22" aria-hidden="true">'
        f'<polyline points="{points}"/></svg>loss {_figure(losses[0])} → {_figure(losses[-1])}</span>'
    )


def _figure(loss: float) -> str:
    return f"{loss:.4f}" if loss >= 1e-4 else "under 0.0001"


def answer(prediction: Prediction, taught: set[str]) -> str:
    """Return the answer and the top classes. The bars share 100% with "none of these"."""
    rows = [
        (name, prediction.known * score, "taught" if name in taught else "base")
        for name, score in list(prediction.scores.items())[:TOP_CLASSES]
    ]
    rows.insert(len(rows) if prediction.label else 0, ("none of these", 1 - prediction.known, "none"))
    bars = "".join(
        f'<li class="{kind}"><bdi>{_text(name)}</bdi><span class="bar"><i style="width:{share:.1%}"></i></span>'
        f"<b>{share:.0%}</b></li>"
        for name, share, kind in rows
    )
    if prediction.label is None:
        heading, note = "None of these", "It has not been taught this yet."
    else:
        heading, note = prediction.label, "You taught it this." if prediction.label in taught else "A base class."
    return (
        f'<div role="status"><h3 class="verdict"><bdi>{_text(heading)}</bdi></h3>{hint(note)}'
        f'<ul class="scores">{bars}</ul></div>'
    )


def credit(source: str) -> str:
    """Return the credit for a description from Wikipedia."""
    if not source:
        return ""
    edited = EDITED if source.endswith(EDITED) else ""
    link = f'<a href="{_text(source.removesuffix(EDITED))}" target="_blank" rel="noopener">Wikipedia</a>'
    return f'<span class="hint">Text from {link}{edited}, {LICENCE}</span>'


def class_list(classes: Sequence[tuple[StoredClass, Sequence[bytes]]], more: int) -> str:
    """Return the taught classes, each with its first photos."""
    items = []
    for stored, jpegs in classes:
        images = "".join(f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(j).decode()}">' for j in jpegs)
        photos = taught_from(len(stored.sessions))
        items.append(
            f'<li><span class="thumbs">{images}</span><span><b><bdi>{_text(stored.name)}</bdi></b> '
            f'<span class="hint">{photos}</span> {credit(stored.source)}</span></li>'
        )
    if not items:
        return hint("Nothing yet. What you teach appears here.")
    return f'<ul class="classes">{"".join(items)}</ul>{hint(f"and {more:,} more") if more else ""}'


def timeline(events: Sequence[Event]) -> str:
    """Return the latest events, newest first."""
    items = "".join(
        f"<li><time>{datetime.fromisoformat(event.time).astimezone():%d %b %H:%M %Z}</time>"
        f"<bdi>{_text(event.summary())}</bdi></li>"
        for event in events
    )
    return (
        f'<ul class="timeline">{items}</ul>' if items else hint("Each thing you teach, try or remove is listed here.")
    )
