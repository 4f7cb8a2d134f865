"""The history tab: the timeline, the workspaces, and moving or deleting them."""

import re
from collections.abc import Iterator
from datetime import datetime

import gradio as gr

from fscil_demo.inputs.names import count
from fscil_demo.storage.exports import export_in
from fscil_demo.storage.records import CHANGES, KINDS, Event
from fscil_demo.storage.state import State
from fscil_demo.ui import markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates
from fscil_demo.ui.server.transfers import open_uploads
from fscil_demo.ui.tab_state import Tried

_STEPS, _OTHER_EVENTS, _THUMBNAILS = 40, 15, 3


class HistoryTab:
    """Going back is a step too, so it loses nothing. ``deleting.py`` connects the buttons that delete."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self.status = widgets.panel("history-status")
        with gr.Row():
            with gr.Column(scale=3, min_width=300, elem_classes="card"):
                widgets.heading("Timeline")
                self.timeline = widgets.panel("history", "back", "undo", "older", "delete")
            with gr.Column(scale=2, min_width=300, elem_classes="card"):
                widgets.heading("Workspaces")
                self._list = widgets.panel("workspaces", "open")
                with gr.Row(equal_height=True):
                    new = gr.Textbox(label="Name of a new workspace", max_lines=1, scale=3, min_width=160)
                    create = gr.Button("Create", size="md", min_width=80)
                export = gr.Button("Export this workspace", variant="primary", size="md", elem_id="export")
                prompt = "Drop an exported file, or the folder that it became, to <b>import</b> it"
                importer = widgets.drop_zone("import", prompt, screen.services.upload_limits, ".zip", folder=True)
                dangers = [
                    markup.button(
                        "Delete this workspace", "delete", style="danger", sure="Its photos too? Press again"
                    ),
                    markup.button("Delete everything", "wipe", style="danger", sure="All workspaces? Press again"),
                ]
                self.dangers = widgets.panel("dangers", "delete", "wipe", value=markup.row(dangers))
        self.outputs = [self.timeline, self._list, *screen.header_outputs]
        for name, handler in (("back", self._back), ("undo", self._undo), ("older", self._older)):
            screen.on([widgets.action(self.timeline, name)], handler, [], self.outputs, self.status)
        screen.on([widgets.action(self._list, "open")], self._open, [], self.outputs, self.status)
        screen.on([create.click, new.submit], self._open, [new], self.outputs, self.status)
        screen.on([export.click], self.export, [], [screen.download], self.status)
        screen.on_files(importer, "upload", self._import, [], self.outputs, self.status, concurrency_limit=2)

    def show(self, call: Call, steps: int = _STEPS) -> Updates:
        """Return the timeline and the list of workspaces."""
        workspace, state = call.workspace, call.workspace.state()
        changes = workspace.history.events(workspace.address, steps, CHANGES)
        others = workspace.history.events(workspace.address, _OTHER_EVENTS, KINDS - CHANGES)
        events = sorted([*changes, *others], key=lambda event: -(event.id or 0))
        items = "".join(self._item(call, state, event, latest=event in changes[:1]) for event in events)
        older = markup.button("Show older steps", "older", 4 * steps) if len(changes) == steps else ""
        timeline = (
            f'<ul class="timeline">{items}</ul>{older}'
            if items
            else markup.hint("Each thing you teach, try or remove is listed here.")
        )
        names = sorted({workspace.name, *call.visit.workspaces.names()})
        listed = [
            f'<b class="tag">{markup.name(n)}</b>' if n == workspace.name else markup.button(n, "open", n)
            for n in names
        ]
        chooser = markup.hint("Each has its own classes and history.") + markup.row(listed)
        return {self.timeline: timeline, self._list: chooser, **self._screen.header(workspace)}

    def export(self, call: Call) -> Iterator[Updates]:
        """Download the workspace as one file."""
        yield {self.status: markup.hint("Packing…")}
        name = re.sub(r"\W+", "-", call.workspace.name).strip("-")[:60] or "workspace"
        yield self._screen.offer(call, f"{name}.zip", call.workspace.export().write) | {self.status: ""}

    def _item(self, call: Call, state: State, event: Event, latest: bool) -> str:
        photos = call.workspace.history.step_photos(event.id or 0, _THUMBNAILS) if event.kept else []
        figures = ""
        if event.classes is not None:
            figures = markup.hint(
                f"Then: {count(event.classes, 'class')} taught, base accuracy {event.base_accuracy:.1%}"
            )
        tool = markup.button("Go back to here", "back", event.id, "small") if event.kept else ""
        if latest:
            tool = markup.button("Undo", "undo", event.id, "small") if event.undo_to is not None else ""
        lineages = call.workspace.history.step_lineages(event.id or 0)
        if event.name and len(lineages) == 1 and not state.get(lineages[0]):
            tool += markup.deleter(lineages[0], "small")
        time = f"<time>{datetime.fromisoformat(event.time).astimezone():%d %b %H:%M %Z}</time>"
        thumbnails = markup.row(markup.photo(jpeg, style="small") for jpeg in photos)
        what = markup.name(event.summary(with_accuracy=False))
        return f'<li class="{event.kind}">{time}<div class="what">{what}{figures}</div>{thumbnails}{tool}</li>'

    def _back(self, call: Call) -> Updates:
        return self._went_back(call, call.workspace.go_back(call.number))

    def _undo(self, call: Call) -> Updates:
        return self._went_back(call, call.workspace.undo(call.number))

    def _went_back(self, call: Call, event: Event) -> Updates:
        return self._done(call, event.summary(), "warning" if event.detail else "success")

    def _older(self, call: Call) -> Updates:
        return self.show(call, call.number)

    def _open(self, call: Call, typed: str = "") -> Iterator[Updates]:
        yield {self.status: markup.hint("Opening…")}
        yield self._switch(call, call.argument or typed or "", "")

    def _import(self, call: Call) -> Iterator[Updates]:
        yield {self.status: markup.hint("Checking the file and learning its classes…")}
        with (
            self._screen.services.transfers.receiving(call.data.get("files"), call.visit.place) as uploads,
            open_uploads(uploads, call.visit.most_unpacked) as tree,
        ):
            export = export_in(tree)
        call.visit.storing(len(export.jpegs))
        if export.model != self._screen.services.method.base.fingerprint:
            call.visit.reading(len(export.jpegs))
        workspace = call.within(call.visit.workspaces.unused_name(export.name)).workspace
        yield self._switch(call, workspace.name, f"{workspace.adopt(export).summary()}. ")

    def _switch(self, call: Call, name: str, news: str) -> Updates:
        call = call.within(name)
        call.visit.workspaces.choose(name)
        call.tab.tried = Tried()
        return self._done(call, f'{news}You are in the workspace "{call.workspace.name}"')

    def _done(self, call: Call, news: str, kind: str = "success") -> Updates:
        return self.show(call) | {self.status: markup.notice(kind, news + ".")}
