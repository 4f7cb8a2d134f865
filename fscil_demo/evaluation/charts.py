"""Charts of results, as Plotly's JSON. The page's experiments and the trainer's benchmark share them."""

import html
from collections.abc import Container, Mapping, Sequence
from itertools import cycle
from typing import Any

Figure = dict[str, Any]
Result = Mapping[str, Any]  # from experiment.aggregate

# Okabe and Ito's colours, each with a shape, so that colour is never the only cue.
_COLOURS = ("#e66100", "#0072b2", "#009e73", "#cc79a7", "#8a94a3", "#56b4e9", "#e69f00")
_SHAPES = ("diamond", "circle", "square", "triangle-up", "cross", "star", "x")
_GRID = "#8a94a333"
_LABEL_CHARACTERS = 24


def plain(text: str, short: bool = False) -> str:
    """Return a name as Plotly must get it to show it as text: it renders tags."""
    cut = text if not short or len(text) <= _LABEL_CHARACTERS else text[: _LABEL_CHARACTERS - 1] + "…"
    return html.escape(cut, quote=False)


def figure(traces: Sequence[Mapping[str, Any]], **layout: Any) -> Figure:
    """Return a figure that suits a light page and a dark one."""
    usual = {
        "height": 380,
        "margin": {"l": 50, "r": 10, "t": 40, "b": 40},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"color": "#7b8494", "size": 13},
        "legend": {"orientation": "h", "x": 0.5, "xanchor": "center", "y": -0.3, "yanchor": "top"},
    }
    return {"data": list(traces), "layout": usual | layout}


def by_session(results: Mapping[str, Result]) -> Figure:
    """Return each method's accuracy as the classes arrive. The bars are standard deviations over the seeds."""
    lines = {
        name: [(each["classes"], each["accuracy"], each["spread"]) for each in result["sessions"]]
        for name, result in results.items()
    }
    return _lines("All classes, by session", "Classes seen", lines)


def by_shots(results: Mapping[str, Mapping[Any, Result]]) -> Figure:
    """Return each method's accuracy on the new classes, for each number of photos taught."""
    lines = {
        name: sorted((int(shots), result["new"], result["spread"]["new"]) for shots, result in each.items())
        for name, each in results.items()
    }
    return _lines("New classes, by photos taught", "Photos of each class (shots)", lines)


def base_against_new(results: Mapping[str, Result]) -> Figure:
    """Return each method's accuracy on both kinds of class after the last session."""
    bars = [
        {
            "type": "bar",
            "name": f"{kind.title()} classes",
            "x": [plain(name) for name in results],
            "y": [result[kind] for result in results.values()],
            "error_y": {"array": [result["spread"][kind] or 0 for result in results.values()], "color": "#7b8494"},
            "marker": {"color": colour, "pattern": {"shape": pattern}},
        }
        for kind, colour, pattern in (("base", _COLOURS[4], ""), ("new", _COLOURS[0], "/"))
    ]
    return figure(bars, title={"text": "Base against new"}, yaxis=_axis("Accuracy (%)"))


def confusion(names: Sequence[str], counts: Sequence[Sequence[int]]) -> Figure:
    """Return what each new class's photos were taken for. The last column is any base class."""
    columns = [*names, "a base class"]
    cells = {
        "type": "heatmap",
        "z": [[round(100 * number / max(1, sum(row))) for number in row] for row in counts],
        "zmin": 0,
        "zmax": 100,
        "colorscale": [[0, "#eef3f8"], [1, "#0072b2"]],
        "showscale": False,
        "texttemplate": "%{z}" if len(names) <= 15 else "",
        "hoverinfo": "x+y+z",
    }

    def ticks(labels: Sequence[str]) -> dict[str, Any]:
        texts = [plain(label, short=True) for label in labels]
        return {
            "tickvals": list(range(len(labels))),
            "ticktext": texts,
            "automargin": True,
            "showgrid": False,
            "zeroline": False,
        }

    title = {"text": "What each was taken for (%)"}
    return figure([cells], title=title, xaxis=ticks(columns), yaxis=ticks(names) | {"autorange": "reversed"})


def clusters(title: str, groups: Mapping[str, Sequence[Sequence[float]]], new: Container[str]) -> Figure:
    """Return each class's points: dots for a base class, and crosses for a new one."""
    traces = [
        {
            "x": [x for x, _ in points],
            "y": [y for _, y in points],
            "mode": "markers",
            "name": plain(name) + " (new)" * (name in new),
            "marker": {"color": colour, "symbol": "x" if name in new else "circle"},
        }
        for (name, points), colour in zip(groups.items(), cycle(_COLOURS[:5]))
    ]
    return figure(traces, title={"text": title}, xaxis={"visible": False}, yaxis={"visible": False}, legend={})


def _lines(title: str, across: str, lines: Mapping[str, Sequence[tuple[int, float, float | None]]]) -> Figure:
    traces = [
        {
            "x": [x for x, _, _ in points],
            "y": [y for _, y, _ in points],
            "error_y": {"array": [spread or 0 for _, _, spread in points], "thickness": 1},
            "name": plain(name),
            "mode": "lines+markers",
            "marker": {"color": colour, "symbol": shape, "size": 9},
        }
        for (name, points), colour, shape in zip(lines.items(), cycle(_COLOURS), cycle(_SHAPES))
    ]
    whole = {"tickvals": sorted({x for points in lines.values() for x, _, _ in points})}
    return figure(
        traces, title={"text": title}, xaxis=_axis(across) | whole, yaxis=_axis("Accuracy (%)"), showlegend=True
    )


def _axis(title: str) -> dict[str, Any]:
    return {"title": {"text": title}, "gridcolor": _GRID, "zeroline": False}
