"""The experiments tab."""

import json
import time
from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import gradio as gr

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.evaluation import charts
from fscil_demo.evaluation.comparison import CSV_COLUMNS, Design, csv_rows, run_comparison
from fscil_demo.inputs.names import count
from fscil_demo.recognition.shots import Shot, features_of
from fscil_demo.recognition.teaching import SupportSet
from fscil_demo.storage.records import Event
from fscil_demo.ui import markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.map.figure import plot
from fscil_demo.ui.screen import Screen, Updates
from fscil_demo.ui.tables import write_csv
from fscil_demo.ui.tabs.collection_input import CollectionInput

_OWN, _UPLOADED = "own", "uploaded"
_SECONDS_PER_DRAWING = 1.0
_LISTED = 20
_HINT = markup.hint(
    "Choose some classes and press Run. They are taught a few at a time from a few photos each, and tested on the "
    "rest. Your own workspace does not change."
)


class ExperimentsTab:
    """Runs a comparison and draws its results as they come."""

    def __init__(self, screen: Screen) -> None:
        self._screen, services = screen, screen.services
        packs = [(f"{pack.title} ({len(pack.examples)})", str(number)) for number, pack in enumerate(services.packs)]
        switches = list(services.method.switches)
        with gr.Row():
            with gr.Column(scale=1, min_width=300, elem_classes="card"):
                widgets.heading("Set up")
                sources = [*packs, ("My classes", _OWN), ("Uploaded", _UPLOADED)]
                self._source = gr.Radio(sources, value="0", label="Classes", elem_id="source")
                upload = CollectionInput(screen, "study-upload", _features_only)
                with gr.Row():
                    ways = gr.Number(1, label="Ways", info="classes at a time", minimum=1, min_width=80)
                    shots = gr.Number(3, label="Shots", info="photos of each", minimum=1, min_width=80)
                    seeds = gr.Number(
                        3,
                        label="Seeds",
                        info="random repeats",
                        minimum=1,
                        maximum=limits.EXPERIMENT_SEEDS,
                        min_width=80,
                    )
                parts = [(title, part) for part, title in services.method.switches.items()]
                on = gr.CheckboxGroup(parts, value=switches, label="Parts that are on", visible=bool(switches))
                baselines = gr.Checkbox(True, label="Compare with the baselines")
                with gr.Row():
                    run, cancel = (
                        gr.Button("Run", variant="primary", min_width=90),
                        gr.Button("Cancel", min_width=90, visible=False),
                    )
                self.status = widgets.panel("study-status")
                self._past = widgets.panel("studies", "show")
            with gr.Column(scale=3, min_width=300, elem_classes="card"):
                widgets.heading("Results")
                self._summary = widgets.panel("study", "csv", "json", value=_HINT)
                with gr.Row(elem_id="charts"):
                    self._charts = [
                        gr.Plot(show_label=False, container=False, min_width=300, visible=False) for _ in range(4)
                    ]
        results = [self._summary, *self._charts]
        self._cancel, self.outputs = cancel, [self._past, *results]
        inputs = [self._source, ways, shots, seeds, on, baselines]
        screen.on([run.click], self._run, inputs, [*results, self._past, cancel], self.status, concurrency_limit=2)
        screen.on([cancel.click], self._stop, [], [cancel], self.status)
        upload.wire(self._upload, [], [self._source], self.status)
        screen.on([widgets.action(self._past, "show")], self._recall, [], results, self.status)
        screen.on([widgets.action(self._summary, "csv")], self._csv, [], [screen.download], self.status)
        screen.on([widgets.action(self._summary, "json")], self._json, [], [screen.download], self.status)

    def show(self, call: Call) -> Updates:
        """Return the list of earlier runs, and take down results that are another workspace's or were deleted."""
        events = call.workspace.history.events(call.workspace.address, _LISTED, ["experiment"])
        buttons = [markup.button(event.name or "", "show", event.id, "small") for event in events]
        past: Updates = {self._past: "<h4>Earlier runs</h4>" + markup.row(buttons) if events else ""}
        if call.tab.running or call.tab.study in [event.id for event in events]:
            return past
        return past | {self._summary: _HINT} | {chart: gr.Plot(visible=False) for chart in self._charts}

    def _upload(self, call: Call, classes: dict[str, list[Shot]], report: str) -> Iterator[Updates]:
        call.tab.uploaded = [self._support(name, shots) for name, shots in classes.items()]
        yield {
            self._source: _UPLOADED,
            self.status: markup.notice("success", f"Read {count(len(classes), 'class')}. Now press Run.") + report,
        }

    def _run(
        self, call: Call, source: str, ways: int, shots: int, seeds: int, on: list[str], baselines: bool
    ) -> Iterator[Updates]:
        method = self._screen.services.method
        design = Design(
            ways, shots, seeds, tuple(part for part in method.switches if part not in (on or ())), bool(baselines)
        )
        call.visit.storing()
        offered = yield from self._classes(call, source)
        usable = design.usable(method, {one.name: len(one.features) for one in offered})
        call.visit.reading(min(len(usable) * seeds * shots, limits.VISITOR_PHOTOS_PER_REQUEST))
        call.tab.running, reported_at = True, 0.0
        yield {self._cancel: gr.Button(visible=True), self.status: markup.working("Running", 0)}
        latest, drawn, drawn_at = dict[str, Any](), dict[str, Any](), 0.0
        for share, study in run_comparison(method, [one for one in offered if one.name in usable], design):
            latest, now = study or latest, time.monotonic()
            if not call.tab.running:
                yield {
                    self.status: markup.hint("Cancelled. A cancelled run is not kept."),
                    self._cancel: gr.Button(visible=False),
                }
                return
            if latest and latest is not drawn and now - drawn_at > _SECONDS_PER_DRAWING:
                drawn, drawn_at = latest, now
                yield self._draw(latest, None)
            if now - reported_at > _SECONDS_PER_DRAWING / 4:
                reported_at = now
                yield {self.status: markup.working(f"Running: {share:.0%}", share)}
        title = f"{count(len(usable), 'class')}, {ways}-way {shots}-shot" + "".join(
            f", no {part}" for part in design.off
        )
        call.tab.running = False
        kept = call.tab.study = call.workspace.record([Event("experiment", title, detail=json.dumps(latest))])
        left_out = [one.name for one in offered if one.name not in usable]
        note = f" Left out, as base classes or for too few photos: {', '.join(left_out[:20])}." if left_out else ""
        done = {
            self.status: markup.notice("success", f"Done, and kept in the history.{note}"),
            self._cancel: gr.Button(visible=False),
        }
        yield {**self._draw(latest, kept), **self.show(call), **done}

    def _stop(self, call: Call) -> Updates:
        call.tab.running = False
        return {self._cancel: gr.Button(visible=False)}

    def _classes(self, call: Call, source: str) -> Generator[Updates, None, list[SupportSet]]:
        if source == _OWN:
            return [SupportSet(one.name, one.features, one.description) for one in call.workspace.recognizer().taught]
        packs = {str(number): pack for number, pack in enumerate(self._screen.services.packs)}
        if source not in packs:
            if not call.tab.uploaded:
                raise FscilError("Drop a zip or folder of labelled photos first.")
            return call.tab.uploaded
        examples = packs[source].examples
        shots = iter((yield from self._screen.read(call, [p for one in examples for p in one.photos], self.status)))
        return [self._support(one.name, [*islice(shots, len(one.photos))], one.description) for one in examples]

    def _support(self, name: str, shots: list[Shot], description: str = "") -> SupportSet:
        return SupportSet(name, features_of(shots, self._screen.services.method), description)

    def _draw(self, study: Mapping[str, Any], kept: int | None) -> Updates:
        main = {name: by_shots[str(study["shots"])] for name, by_shots in study["results"].items()}
        figures = ("new", "base", "harmonic", "average")
        rows = ([markup.name(name), *(_figure(result, each) for each in figures)] for name, result in main.items())
        summary = markup.table(("Method", "New classes", "Base classes", "Harmonic mean", "Session average"), rows)
        runs = next(iter(main.values()))["runs"]
        notes = [
            markup.hint(
                f"Accuracy in percent after the last session: mean ± standard deviation of {count(runs, 'seed')}."
            )
        ]
        notes += [markup.button(f"Download {kind.upper()}", kind, kept) for kind in ("csv", "json") if kept]
        drawn = (
            charts.by_session(main),
            charts.by_shots(study["results"]),
            charts.base_against_new(main),
            charts.confusion(study["classes"], study["confusion"]),
        )
        plots: Updates = {
            widget: gr.update(value=plot(each), visible=True) for widget, each in zip(self._charts, drawn, strict=True)
        }
        return plots | {self._summary: summary + markup.row(notes)}

    def _recall(self, call: Call) -> Updates:
        call.tab.study = call.number
        return self._draw(_stored(call), call.number)

    def _csv(self, call: Call) -> Updates:
        study = _stored(call)
        return self._screen.offer(call, "experiment.csv", lambda path: write_csv(path, CSV_COLUMNS, csv_rows(study)))

    def _json(self, call: Call) -> Updates:
        content = json.dumps(_stored(call), indent=2)
        return self._screen.offer(call, "experiment.json", lambda path: path.write_text(content, "utf-8"))


def _stored(call: Call) -> dict[str, Any]:
    event = call.workspace.history.event(call.workspace.address, call.number)
    if event is None or event.kind != "experiment":
        raise FscilError("This workspace has no such experiment. Run it again.")
    return json.loads(event.detail or "")


def _figure(result: Mapping[str, Any], name: str) -> str:
    spread = result["spread"][name]
    return f"{result[name]:.1f}" + ("" if spread is None else f" ± {spread:.1f}")


def _features_only(call: Call, name: str, shots: list[Shot]) -> list[Shot]:
    return [replace(shot, jpeg=b"", glimpse=None) for shot in shots]
