"""Small pieces of HTML. Every text that a user can set goes through ``text``."""

import base64
import html
from collections.abc import Iterable, Mapping, Sequence

from fscil_demo.inputs.examples import Example
from fscil_demo.inputs.photos import PhotoSource, load_photo, thumbnail, to_jpeg
from fscil_demo.inputs.wikipedia import EDITED, LICENCE
from fscil_demo.model.method import ProgressReport
from fscil_demo.recognition.explain import Lenders
from fscil_demo.recognition.prediction import Prediction

TOP_CLASSES = 4
THUMBNAIL = 112
_NOTICES = 8


def text(value: str) -> str:
    """Return text that stays text, in an element or in an attribute."""
    # Gradio treats some HTML as a template, so its marks are spelt as entities too.
    return html.escape(value).translate({ord(mark): f"&#{ord(mark)};" for mark in "${}`\\@"})


def name(value: str) -> str:
    """Return a name, which may run from right to left."""
    return f"<bdi>{text(value)}</bdi>"


def hint(message: str) -> str:
    """Return a quiet line that says what to do next."""
    return f'<p class="hint">{text(message)}</p>'


def notice(kind: str, message: str, extra: str = "") -> str:
    """Return a "problem", a "warning" or a "success", followed by some HTML."""
    return f'<p class="{kind}" role="{"alert" if kind == "problem" else "status"}">{text(message)} {extra}</p>'


def notices(kind: str, messages: Sequence[str]) -> str:
    """Return the first few of many."""
    more = [f"And {len(messages) - _NOTICES:,} more."] * (len(messages) > _NOTICES)
    return "".join(notice(kind, message) for message in [*messages[:_NOTICES], *more])


def button(label: str, action: str, argument: object = "", style: str = "", sure: str = "", title: str = "") -> str:
    """Return a button for a ``widgets.panel``. With ``sure``, it shows that and needs a second press."""
    more = (f' data-sure="{text(sure)}"' if sure else "") + (f' aria-label="{text(title)}"' if title else "")
    return (
        f'<button class="chip {style}" data-do="{action}" data-arg="{text(str(argument))}"{more}>{text(label)}</button>'
    )


def deleter(lineage: int, style: str = "") -> str:
    """Return the button that deletes a class for good."""
    return button("Delete for good", "delete", lineage, f"danger {style}", sure="Delete its photos? Press again")


def field(placeholder: str, label: str, action: str, argument: object = "") -> str:
    """Return a text box with a button that sends its text."""
    box = f'<input type="text" placeholder="{text(placeholder)}" aria-label="{text(placeholder)}">'
    return f'<span class="field">{box}{button(label, action, argument)}</span>'


def row(parts: Iterable[str], style: str = "") -> str:
    """Return pieces of HTML side by side."""
    return f'<div class="strip {style}">{"".join(parts)}</div>'


def data_url(jpeg: bytes, side: int = THUMBNAIL) -> str:
    """Return a small copy of a stored photo, inline: no photo has an address on the server."""
    return "data:image/jpeg;base64," + base64.b64encode(thumbnail(jpeg, side)).decode()


def photo(jpeg: bytes, label: str = "", side: int = THUMBNAIL, style: str = "") -> str:
    """Return a square thumbnail."""
    return f'<span class="photo {style}"><img alt="{text(label)}" src="{data_url(jpeg, side)}"></span>'


def remover(action: str, argument: str, what: str) -> str:
    """Return the cross in a thumbnail's corner."""
    return button("\N{MULTIPLICATION SIGN}", action, argument, "cross", title=f"Remove {what}")


def examples(lead: str, listed: Sequence[Example], *more: str) -> str:
    """Return a button for each example, with its first photo."""
    buttons = (photo_button(one.photos[0], one.name, "pick", number) for number, one in enumerate(listed))
    return row([hint(lead), *buttons, *more], "examples")


def photo_button(source: PhotoSource, label: str, action: str, argument: int = 0) -> str:
    """Return a button with a small photo."""
    small = photo(to_jpeg(load_photo(source)), style="small")
    return f'<button class="chip" data-do="{action}" data-arg="{argument}">{small}{name(label)}</button>'


def bar(share: float) -> str:
    """Return a bar that is this full."""
    return f'<span class="bar"><i style="width:{share:.1%}"></i></span>'


def working(message: str, share: float) -> str:
    """Return a progress bar."""
    return f'<div class="working taught" role="status">{hint(message)}{bar(share)}</div>'


def figures(figures: Sequence[tuple[str, str]]) -> str:
    """Return big numbers, each over its label."""
    items = "".join(f"<div><dd>{name(value)}</dd><dt>{text(label)}</dt></div>" for value, label in figures)
    return f'<dl class="figures">{items}</dl>'


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table of pieces of HTML."""
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>" for cells in rows)
    return f'<div class="scroll"><table><tr>{"".join(f"<th>{text(h)}</th>" for h in headings)}</tr>{body}</table></div>'


def stages(reports: Sequence[ProgressReport], running: bool) -> str:
    """Return the stages of an enrollment so far, with the prompt-tuning loss."""
    losses: dict[str, list[float]] = {}
    for report in reports:
        losses.setdefault(report.title, []).extend([] if report.loss is None else [report.loss])
    items = "".join(f"<li>{text(title)}{loss_curve(values[-40:])}</li>" for title, values in losses.items())
    return f'<ol class="stages {"running" if running else "done"}">{items}</ol>'


def loss_curve(losses: Sequence[float]) -> str:
    """Return the losses as a line, with the first and the last."""
    if not losses:
        return ""
    top, gap = max(*losses, 1e-9), 60 / max(1, len(losses) - 1)
    points = " ".join(f"{2 + gap * step:.1f},{20 - 18 * loss / top:.1f}" for step, loss in enumerate(losses))
    first, last = (f"{loss:.4f}" if loss >= 1e-4 else f"{loss:.1e}" for loss in (losses[0], losses[-1]))
    curve = f'<svg viewBox="0 0 64 22" aria-hidden="true"><polyline points="{points}"/></svg>'
    return f'<span class="loss">{curve}loss {first} → {last}</span>'


def said(prediction: Prediction) -> str:
    """Return an answer in a few plain words."""
    return f"{prediction.label or 'none of these'} ({prediction.confidence:.0%})"


def answer(prediction: Prediction, taught: Mapping[str, int], correctable: bool = False) -> str:
    """Return the answer and the top classes. The bars share 100% with "none of these".

    Args:
        taught: each taught class's lineage, by its name.
    """
    bars = []
    for label, score in prediction.top(TOP_CLASSES).items():
        if score:
            offered = correctable and label != prediction.label
            action, argument = ("choose", taught[label]) if label in taught else ("correct", label)
            fix = button("It is this", action, argument, "small", title=f"It is {label}") if offered else ""
            bars.append(_score(label, prediction.known * score, "taught" if label in taught else "base", fix))
    bars.insert(len(bars) if prediction.label else 0, _score("none of these", 1 - prediction.known, "none", ""))
    if prediction.label is None:
        heading, note = "None of these", "It has not been taught this yet."
    else:
        heading, note = prediction.label, "You taught it this." if prediction.label in taught else "A base class."
    verdict = f'<div role="status"><h3 class="verdict">{name(heading)}</h3>{hint(note)}</div>'
    return f'{verdict}<ul class="scores">{"".join(bars)}</ul>'


def credit(source: str) -> str:
    """Return the credit for a description from Wikipedia."""
    if not source:
        return ""
    link = f'<a href="{text(source.removesuffix(EDITED))}" target="_blank" rel="noopener">Wikipedia</a>'
    return f'<span class="hint">Text from {link}{EDITED * source.endswith(EDITED)}, {LICENCE}</span>'


def graph(taught: str, lenders: Lenders | None) -> str:
    """Return the classes that a taught one borrowed from, each joined to it by a line as thick as its weight."""
    if lenders is None:
        return hint("This model's method has no text graph, so a class borrows nothing.")
    rows, top = len(lenders.weights), max(lenders.weights.values(), default=1)
    names = "".join(f"<li>{name(lender)}<b>{weight:.2f}</b></li>" for lender, weight in lenders.weights.items())
    edges = "".join(
        f'<path d="M0 {place + 0.5} C.5 {place + 0.5} .5 {rows / 2} 1 {rows / 2}" '
        f'stroke-width="{1 + 9 * weight / top:.1f}"/>'
        for place, weight in enumerate(lenders.weights.values())
    )
    drawing = f'<svg viewBox="0 0 1 {max(1, rows)}" preserveAspectRatio="none" aria-hidden="true">{edges}</svg>'
    note = "The numbers are weights in the text graph."
    if lenders.trust is not None:
        verdict = "Its name was trusted" if lenders.trust >= 0.5 else "Its name was not trusted, so its photos lead"
        note = f"{verdict} (trust {lenders.trust:.0%}). {note}"
    return f'<div class="graph"><ul>{names}</ul>{drawing}<b class="node">{name(taught)}</b></div>{hint(note)}'


def _score(label: str, share: float, kind: str, extra: str) -> str:
    return f'<li class="{kind}">{name(label)}{bar(share)}<b>{share:.0%}</b><span>{extra}</span></li>'
