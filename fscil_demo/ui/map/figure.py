"""The map of prototypes, as a Plotly figure."""

import json
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from gradio.components.plot import PlotData
from torch import Tensor

from fscil_demo.evaluation import charts
from fscil_demo.model.method import Classifier
from fscil_demo.recognition.recognizer import Recognizer
from fscil_demo.ui import markup
from fscil_demo.ui.map.projection import Array, Layout, Projection

# Orange against blue, and a shape each, so that colour is never the only cue.
_BASE, _TAUGHT, _QUERY = "#8a94a3", "#e66100", "#1a85ff"
_LABEL_ROOM = np.array([0.24, 0.06])  # the share of the map that one label keeps to itself, also on a phone
_PLACED_LABELS = 20  # of the newest classes; older ones are named on hovering
_FRAME = (-0.16, 1.16)  # fixed, so that base points stay where they are on the screen too
_PHOTO_SIDE, _PHOTO_PIXELS = 0.11, 80


def plot(figure: charts.Figure) -> PlotData:
    """Return a figure as Gradio takes it. ``go.Figure`` would take longer than a prediction."""
    return PlotData(type="plotly", plot=json.dumps(figure))


class PrototypeMap:
    """Draws the map for any recognizer on one base model."""

    PHOTOS = 6  # of the class in focus

    def __init__(self, base: Recognizer) -> None:
        self.projection = Projection(base.classifier.prototypes.numpy())
        self._layouts: weakref.WeakKeyDictionary[Classifier, Layout] = weakref.WeakKeyDictionary()

    def draw(
        self, recognizer: Recognizer, focus: str, photos: Sequence[bytes], query: tuple[Tensor, str | None] | None
    ) -> PlotData:
        """Return the figure.

        Args:
            focus: the taught class to show close up, or "".
            photos: its newest photos.
            query: a tried photo's (dim,) feature, and its answer.
        """
        layout, base = self._layout(recognizer.classifier), recognizer.method.base.manifest.classes
        taught = [one.name for one in recognizer.taught]
        points, names, split = layout.points, [*base, *taught], len(base)
        spot = points[:0] if query is None else layout.with_points(query[0][None].numpy()).points[-1:]
        traces, close_up, covered = list[dict[str, Any]](), dict[str, Any](), spot
        if focus and photos:
            row, features = split + taught.index(focus), recognizer.find(focus).features.numpy()
            prototype = recognizer.classifier.prototypes[row].numpy()
            mean, places = layout.close_up(row, prototype, features.mean(0), features[-len(photos) :])
            mean, places = (
                each.clip(_FRAME[0] + _PHOTO_SIDE / 2, _FRAME[1] - _PHOTO_SIDE / 2) for each in (mean, places)
            )
            close_up, covered = _close_up(points[row], mean, places, photos), np.vstack([spot, mean, places])
            traces.append(_line([end for place in places for end in (mean, place)], _TAUGHT, 0.8))
            traces.append(
                _trace(
                    "Mean of its photos",
                    mean[None],
                    ["Mean of its photos"],
                    [""],
                    _marker(_TAUGHT, "circle-open", 11),
                    11,
                )
            )
        focused = [split + taught.index(focus)] if focus else []
        # The class in focus gets its label first, then the newest, and base classes where there is room.
        labels = _labels(
            points, names, [*focused, *range(len(names) - 1, split - 1, -1)[:_PLACED_LABELS]], range(split), covered
        )
        traces.append(
            _trace(
                "Base classes", points[:split], base, labels[:split], {"color": _BASE, "size": 7, "opacity": 0.75}, 12
            )
        )
        traces.append(
            _trace("Taught by you", points[split:], taught, labels[split:], _marker(_TAUGHT, "diamond", 15), 15)
        )
        traces[-1]["textposition"] = _label_sides(points[split:], covered)
        if query:
            if query[1] in names:
                traces.insert(0, _line([spot[0], points[len(names) - 1 - names[::-1].index(query[1])]], _QUERY, 1.5))
            traces.append(_trace("Your photo", spot, ["Your photo"], [""], _marker(_QUERY, "star", 19), 14))
        frame = {axis: {"visible": False, "range": _FRAME} for axis in ("xaxis", "yaxis")}
        legend = {"orientation": "h", "x": 0.5, "xanchor": "center", "y": 0, "yanchor": "top"}
        close_up |= {"height": 480, "margin": dict.fromkeys("lrtb", 0), "legend": legend}
        return plot(charts.figure(traces, **frame, **close_up, showlegend=True, hovermode="closest"))

    def _layout(self, classifier: Classifier) -> Layout:
        base, layout = self.projection.layout, self._layouts.get(classifier)
        if layout is None or layout.kind != base.kind:
            layout = self._layouts[classifier] = base.with_points(classifier.prototypes[base.base :].numpy())
        return layout


def _close_up(prototype: Array, mean: Array, places: Array, photos: Sequence[bytes]) -> dict[str, Any]:
    on_axes = {"xref": "x", "yref": "y"}
    size = {"sizex": _PHOTO_SIDE, "sizey": _PHOTO_SIDE, "xanchor": "center", "yanchor": "middle", "layer": "above"}
    images = [
        {"source": markup.data_url(jpeg, _PHOTO_PIXELS), "x": x, "y": y, **on_axes, **size}
        for (x, y), jpeg in zip(places.tolist(), photos, strict=True)
    ]
    (x, y), (from_x, from_y) = prototype.tolist(), mean.tolist()
    arrow = {"x": x, "y": y, "ax": from_x, "ay": from_y, "axref": "x", "ayref": "y", "text": "", **on_axes}
    return {
        "images": images,
        "annotations": [arrow | {"arrowhead": 2, "arrowwidth": 2.5, "arrowcolor": _TAUGHT, "standoff": 3}],
    }


def _line(points: Sequence[Array], colour: str, width: float) -> dict[str, Any]:
    line = {"color": colour, "width": width, "dash": "dot"}
    return {**_xy(np.reshape(points, (-1, 2))), "mode": "lines", "line": line, "showlegend": False, "hoverinfo": "skip"}


def _labels(points: Array, names: Sequence[str], first: Sequence[int], then: Sequence[int], avoid: Array) -> list[str]:
    labels, taken = [""] * len(names), points[:0]
    for indices, room, extra in ((first, _LABEL_ROOM / 4, points[:0]), (then, _LABEL_ROOM, avoid)):
        taken = np.concatenate([taken, extra])
        for index in indices:
            if not (abs(taken - points[index]) < room).all(1).any():
                labels[index] = names[index]
                taken = np.concatenate([taken, points[index : index + 1]])
    return labels


def _label_sides(points: Array, others: Array) -> list[str]:
    """Put each label on the side that faces away from the markers nearby."""
    offsets = points[-_PLACED_LABELS:, None] - np.concatenate([points[-_PLACED_LABELS:], others])
    away = (offsets * (abs(offsets) < _LABEL_ROOM * [1, 3]).all(2, keepdims=True)).sum(1)
    return ["top center"] * (len(points) - len(away)) + [
        ("middle right" if x > 0 else "middle left") if abs(x) > abs(y) else "bottom center" if y < 0 else "top center"
        for x, y in away.tolist()
    ]


def _marker(colour: str, symbol: str, size: int) -> dict[str, Any]:
    return {
        "color": colour,
        "symbol": symbol,
        "size": size,
        "line": {"color": "white", "width": 2 if "open" in symbol else 1},
    }


def _xy(points: Array) -> dict[str, list[float]]:
    x, y = points.astype(float).round(4).T.tolist()
    return {"x": x, "y": y}


def _trace(
    title: str, points: Array, names: Sequence[str], labels: Sequence[str], marker: dict[str, Any], font_size: int
) -> dict[str, Any]:
    return {
        **_xy(points),
        "type": "scatter",
        "mode": "markers+text",
        "name": title,
        "marker": marker,
        "text": [charts.plain(label, short=True) for label in labels],
        "hovertext": [charts.plain(name) for name in names],
        "hoverinfo": "text",
        "textposition": "top center",
        "cliponaxis": False,
        "textfont": {"size": font_size, "color": marker["color"]},
    }
