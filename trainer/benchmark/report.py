"""A benchmark's results as a table and a chart, beside the published figures."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go

from fscil_demo.evaluation import charts

FIGURES = ("first", "last", "average", "base", "new", "harmonic")

# First, last and average accuracy under the standard protocol. docs/accuracy.md gives the sources.
PUBLISHED: dict[str, dict[str, tuple[float, float, float]]] = {
    "cifar100": {
        "CEC": (73.07, 49.14, 59.53),
        "LIMIT": (73.81, 51.23, 61.84),
        "LRT": (87.02, 59.49, 71.50),
        "SV-T": (86.77, 69.75, 76.84),
        "BiMC": (81.98, 73.18, 76.94),
        "CPE-CLIP": (87.83, 80.52, 83.42),
        "PriViLege": (90.88, 86.06, 88.08),
        "HyPro": (93.75, 88.96, 91.16),
    },
    "mini-imagenet": {
        "CEC": (72.00, 47.63, 57.75),
        "LIMIT": (72.32, 49.19, 59.05),
        "LRT": (90.17, 65.34, 75.94),
        "SV-T": (90.55, 81.65, 85.07),
    },
    "cub200": {"SV-T": (84.19, 76.17, 78.65), "PriViLege": (82.21, 75.08, 77.50), "HyPro": (92.68, 76.84, 84.92)},
    "imagenet100": {"CEC": (84.77, 60.04, 70.77), "LRT": (91.43, 65.90, 77.16)},
}


def table(result: Mapping[str, Any]) -> str:
    """Return the accuracy after each session, then the summary above the published figures."""
    lines = [f"{'session':>7}{'classes':>9}{'accuracy':>10}{'base':>8}{'new':>8}"]
    for number, session in enumerate(result["sessions"], 1):
        new = "" if session["new"] is None else f"{session['new']:8.2f}"
        lines.append(f"{number:7}{session['classes']:9}{session['accuracy']:10.2f}{session['base']:8.2f}{new}")
    rows = {result["method"]: [result[name] for name in FIGURES]}
    if result["runs"] > 1:
        rows[f"  spread, {result['runs']} draws"] = [result["spread"][name] for name in FIGURES]
    rows |= {f"{name}, published": list(figures) for name, figures in _published(result).items()}
    lines += ["", " " * 24 + "".join(f"{name:>10}" for name in FIGURES)]
    lines += [f"{name:24}" + "".join(f"{value:10.2f}" for value in values) for name, values in rows.items()]
    return "\n".join(lines)


def chart(result: Mapping[str, Any]) -> str:
    """Return a page of accuracy by session and, if that was measured, by shots."""
    sessions = charts.by_session({result["method"]: result})
    ends = [result["sessions"][0]["classes"], result["sessions"][-1]["classes"]]
    for name, (first, last, _) in reversed(_published(result).items()):  # only their two ends are known here
        line = {"dash": "dot", "width": 1.5}
        sessions["data"].append({"x": ends, "y": [first, last], "name": f"{name}, published", "line": line})
    figures = [sessions, *([charts.by_shots({result["method"]: result["by_shots"]})] if "by_shots" in result else [])]
    return page(f"{result['dataset']}: {result['ways']}-way {result['shots']}-shot", figures)


def page(title: str, figures: Sequence[charts.Figure]) -> str:
    """Return the figures as one HTML page that needs no network."""
    parts = (go.Figure(f).update_layout(template="plotly_white", height=480) for f in figures)
    body = "".join(part.to_html(full_html=False, include_plotlyjs=not place) for place, part in enumerate(parts))
    return (
        f'<!doctype html><meta charset="utf-8"><body style="font-family:sans-serif"><h1>{html.escape(title)}</h1>{body}'
    )


def _published(result: Mapping[str, Any]) -> dict[str, tuple[float, float, float]]:
    return PUBLISHED.get(result["dataset"], {}) if result["standard_protocol"] else {}
