"""The map of prototypes, as a Plotly figure."""

import html
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from gradio.components.plot import PlotData

from fscil_demo.projection import Array, Layout

# Orange against blue, and a shape each, so that colour is never the only cue.
_BASE, _TAUGHT, _QUERY = "#8a94a3", "#e66100", "#1a85ff"
_LABEL_ROOM = np.array([0.15, 0.06])  # the share of the map that one label keeps to itself


def draw(
    layout: Layout, base: Sequence[str], taught: Sequence[str], query: Array | None, answer: str | None
) -> PlotData:
    """Return the figure. It is written as Plotly's JSON, since ``go.Figure`` takes longer than a prediction.

    Args:
        query: the tried photo's (dim,) feature.
        answer: the class that it was taken for.
    """
    points, names = layout.points, [*base, *taught]
    spot = points[:0] if query is None else layout.with_points(query[None]).points[-1:]
    # The newest taught class gets its label first, and base classes get theirs where there is room.
    labels = _labels(points, names, [*range(len(names) - 1, len(base) - 1, -1)], range(len(base)), spot)
    split = len(base)
    traces = [
        _trace("Base classes", points[:split], base, labels[:split], {"color": _BASE, "size": 7, "opacity": 0.75}, 11),
        _trace("Taught by you", points[split:], taught, labels[split:], _marker(_TAUGHT, "diamond", 15), 14),
    ]
    traces[1]["textposition"] = _label_sides(points[split:], spot)
    if len(spot):
        if answer in names:
            ends = np.stack([spot[0], points[len(names) - 1 - names[::-1].index(answer)]])
            line = {"color": _QUERY, "width": 1.5, "dash": "dot"}
            traces.insert(0, {**_xy(ends), "mode": "lines", "line": line, "showlegend": False, "hoverinfo": "skip"})
        traces.append(_trace("Your photo", spot, ["Your photo"], [""], _marker(_QUERY, "star", 19), 14))
    axis = {"visible": False, "range": [-0.13, 1.13]}
    figure_layout = {
        "xaxis": axis,
        "yaxis": axis,
        "height": 470,
        "margin": {"l": 0, "r": 0, "t": 0, "b": 0},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"color": "#7b8494"},
        "legend": {"orientation": "h", "x": 0.5, "xanchor": "center", "y": 0, "yanchor": "top"},
        "showlegend": True,
        "hovermode": "closest",
    }
    return PlotData(type="plotly", plot=json.dumps({"data": traces, "layout": figure_layout}))


def _labels(points: Array, names: Sequence[str], first: Sequence[int], then: Sequence[int], avoid: Array) -> list[str]:
    labels, taken = [""] * len(names), points[:0]
    for indices, room, extra in ((first, _LABEL_ROOM / 4, points[:0]), (then, _LABEL_ROOM, avoid)):
        taken = np.concatenate([taken, extra])
        for index in indices:
            if not (abs(taken - points[index]) < room).all(1).any():
                labels[index] = names[index] if len(names[index]) <= 24 else names[index][:23] + "…"
                taken = np.concatenate([taken, points[index : index + 1]])
    return labels


def _label_sides(points: Array, others: Array) -> list[str]:
    """Put each label on the side that faces away from the markers nearby."""
    offsets = points[:, None] - np.concatenate([points, others])
    away = (offsets * (abs(offsets) < _LABEL_ROOM * [1, 2]).all(2, keepdims=True)).sum(1)
    return [
        ("middle right" if x > 0 else "middle left") if abs(x) > abs(y) else "bottom center" if y < 0 else "top center"
        for x, y in away.tolist()
    ]


def _marker(colour: str, symbol: str, size: int) -> dict[str, Any]:
    return {"color": colour, "symbol": symbol, "size": size, "line": {"color": "white", "width": 1}}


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
        # Plotly renders tags in texts.
        "text": [html.escape(label, quote=False) for label in labels],
        "hovertext": [html.escape(name, quote=False) for name in names],
        "hoverinfo": "text",
        "textposition": "top center",
        "cliponaxis": False,
        "textfont": {"size": font_size, "color": marker["color"]},
    }
