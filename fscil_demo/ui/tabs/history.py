"""The history tab: the timeline, the workspaces, and moving or deleting them."""

import re
from collections.abc import Iterator
from datetime import datetime

import gradio as gr

from fscil_demo.errors import FscilError
from fscil_demo.exports import read_export
from fscil_demo.names import count, name_key
from fscil_demo.records import Event
from fscil_demo.schema import IS_CHANGE
from fscil_demo.ui import markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates
from fscil_demo.ui.tabs.teach import TeachCard

_STEPS, _OTHER_EVENTS, _THUMBNAILS = 40, 15, 3


class HistoryTab:
    """Going back is a step too, so nothing here loses anything but the two deletions."""

    def __init__(self, screen: Screen, teach: TeachCard) -> None:
        self._screen, self._teach = screen, teach
        self.status = widgets.panel("history-status")
        with gr.Row():
            with gr.Column(scale=3, min_width=300, elem_classes="card"):
                widgets.heading("Timeline")
                self._timeline = widgets.panel("history", "back", "undo", "older", "erase")
            with gr.Column(scale=2, min_width=300, elem_classes="card"):
                widgets.heading("Workspaces")
                self._shelf = widgets.panel("workspaces", "open", "export", "delete", "wipe")
                importer = widgets.drop_zone(
                    "import", "Drop an exported file to <b>import</b> it", screen.services.upload_limits, ".zip"
                )
        self.outputs = [self._timeline, self._shelf, *screen.header_outputs]
        for widget, name, handler, more in (
            (self._timeline, "back", self._back, []),
            (self._timeline, "undo", self._undo, []),
            (self._timeline, "erase", self._erase, []),
            (self._timeline, "older", self._older, []),
            (self._shelf, "open", self._open, []),
            (self._shelf, "export", self.export, [screen.download]),
            (self._shelf, "delete", self._delete, []),
            (self._shelf, "wipe", self._wipe, teach.outputs),
        ):
            screen.on([widgets.action(widget, name)], handler, [], [*self.outputs, *more], self.status)
        screen.on_files(importer, "upload", self._import, [], self.outputs, self.status, concurrency_limit=2)

    def show(self, call: Call, steps: int = _STEPS) -> Updates:
        """Return the timeline and the list of workspaces."""
        workspace = call.workspace
        changes = workspace.history.events(workspace.address, steps, IS_CHANGE)
        others = workspace.history.events(workspace.address, _OTHER_EVENTS, f"not ({IS_CHANGE})")
        events = sorted([*changes, *others], key=lambda event: -(event.id or 0))
        items = "".join(self._item(call, event, latest=event in changes[:1]) for event in events)
        older = markup.button("Show older steps", "older", 4 * steps) if len(changes) == steps else ""
        timeline = (
            f'<ul class="timeline">{items}</ul>{older}'
            if items
            else markup.hint("Each thing you teach, try or remove is listed here.")
        )
        names = sorted({workspace.name, *call.visit.shelf.names()})
        listed = [
            f'<b class="tag">{markup.name(n)}</b>' if n == workspace.name else markup.button(n, "open", n)
            for n in names
        ]
        tools = [
            markup.button("Export this workspace", "export", style="strong"),
            markup.button("Delete this workspace", "delete", style="danger", sure="Its photos too? Press again"),
            markup.button("Delete everything", "wipe", style="danger", sure="All workspaces? Press again"),
        ]
        shelf = markup.hint("Each has its own classes and history.") + markup.row(listed)
        shelf += markup.row([markup.field("Name of a new workspace", "Create", "open")]) + markup.row(tools)
        return {self._timeline: timeline, self._shelf: shelf, **self._screen.header(workspace)}

    def export(self, call: Call) -> Iterator[Updates]:
        """Download the workspace as one file."""
        yield {self.status: markup.hint("Packing…")}
        name = re.sub(r"\W+", "-", call.workspace.name).strip("-")[:60] or "workspace"
        yield self._screen.offer(call, f"{name}.zip", call.workspace.export().write) | {self.status: ""}

    def _item(self, call: Call, event: Event, latest: bool) -> str:
        photos = call.workspace.history.step_photos(event.id or 0, _THUMBNAILS) if event.kept else []
        figures = ""
        if event.classes is not None:
            figures = markup.hint(
                f"Then: {count(event.classes, 'class')} taught, base accuracy {event.base_accuracy:.1%}"
            )
        tool = markup.button("Go back to here", "back", event.id, "small") if event.kept else ""
        if latest:
            tool = markup.button("Undo", "undo", event.id, "small") if event.undo_to is not None else ""
        if event.kind == "retire" and photos and name_key(event.name or "") not in call.workspace.state().classes:
            tool += markup.button("Delete for good", "erase", event.name, "small danger", sure="Press again")
        time = f"<time>{datetime.fromisoformat(event.time).astimezone():%d %b %H:%M %Z}</time>"
        thumbnails = markup.row(markup.photo(jpeg, style="small") for jpeg in photos)
        what = markup.name(event.summary(with_accuracy=False))
        return f'<li class="{event.kind}">{time}<div class="what">{what}{figures}</div>{thumbnails}{tool}</li>'

    def _back(self, call: Call) -> Updates:
        return self._done(call, call.workspace.go_back(call.number).summary())

    def _undo(self, call: Call) -> Updates:
        return self._done(call, call.workspace.undo(call.number).summary())

    def _erase(self, call: Call) -> Updates:
        if name_key(call.argument) in call.workspace.state().classes:
            raise FscilError(f'"{call.argument}" is a class again. Delete it in the Classes tab.')
        return self._done(call, self._screen.services.erase(call.visit, call.argument).summary())

    def _older(self, call: Call) -> Updates:
        return self.show(call, call.number)

    def _open(self, call: Call) -> Iterator[Updates]:
        yield {self.status: markup.hint("Opening…")}
        yield self._switch(call, call.argument or call.text, "")

    def _import(self, call: Call) -> Iterator[Updates]:
        yield {self.status: markup.hint("Checking the file and learning its classes…")}
        with self._screen.services.transfers.receiving(call.data.get("files"), call.visit.shelf.owner) as uploads:
            if len(uploads) != 1:
                raise FscilError("Import one exported file at a time.")
            export = read_export(uploads[0].path, uploads[0].name, call.visit.most_unpacked)
        call.visit.storing(len(export.jpegs))
        if export.model != self._screen.services.method.base.fingerprint:
            call.visit.reading(len(export.jpegs))
        workspace = call.within(call.visit.shelf.unused_name(export.name)).workspace
        yield self._switch(call, workspace.name, f"{workspace.adopt(export).summary()}. ")

    def _delete(self, call: Call) -> Updates:
        call.tab.running = False
        call.visit.shelf.delete(call.workspace.name)
        self._screen.services.transfers.forget(call.visit.shelf.owner)
        return self._switch(call, call.visit.shelf.current(), f'Deleted "{call.workspace.name}". ')

    def _wipe(self, call: Call) -> Updates:
        call.visit.shelf.delete_all()
        self._screen.services.transfers.forget(call.visit.shelf.owner)
        call.tab.clear()
        call = call.within(call.visit.shelf.current())
        return self._teach.cleared(call) | self._done(call, "Deleted all your classes, photos and history")

    def _switch(self, call: Call, name: str, news: str) -> Updates:
        call = call.within(name)
        call.visit.shelf.choose(name)
        call.tab.tried = []
        return self._done(call, f'{news}You are in the workspace "{call.workspace.name}"')

    def _done(self, call: Call, news: str) -> Updates:
        return self.show(call) | {self.status: markup.notice("success", news + ".")}
