"""The tab of classes: the visitor's own, to change, and the base classes, to browse."""

from collections.abc import Callable, Iterator, Mapping

import gradio as gr

from fscil_demo.inputs.boxes import Box
from fscil_demo.inputs.names import name_key, taught_from
from fscil_demo.storage.records import Event, StoredClass
from fscil_demo.ui import boxes, markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates

_SIDE = 160
_LISTED, _PHOTOS = 24, 8


class ClassesTab:
    """A class's photos are all shown when the search finds it alone. Buttons carry a lineage, never a name."""

    def __init__(self, screen: Screen, tabs: gr.Tabs, form_name: gr.Textbox) -> None:
        self._screen, self._tabs, self._form_name = screen, tabs, form_name
        self.search = gr.Textbox(label="Find a class", placeholder="Type part of a name", max_lines=1)
        self.status = widgets.panel("class-status", "undo")
        with gr.Column(elem_classes="card"):
            widgets.heading("Taught by you")
            own = self.own = widgets.panel("classes", "drop", "rename", "remove", "delete", "add", "map", "all")
            self.retired = widgets.panel("retired", "delete", "delete_all")
        with gr.Column(elem_classes="card"):
            widgets.heading("Known from the start (base classes)")
            self._base = widgets.panel("base-classes")
        self.outputs = [own, self.retired, self._base, *screen.header_outputs]

        def on(name: str, step: Callable[[Call], Event], source: gr.HTML = own) -> None:
            def handler(call: Call, search: str) -> Iterator[Updates]:
                if name in ("drop", "rename"):  # each stores a new version
                    call.visit.storing()
                yield {self.status: markup.hint("Working…")}
                yield self._changed(call, search, step(call))

            screen.on([widgets.action(source, name)], handler, [self.search], self.outputs, self.status)

        on("drop", lambda call: call.workspace.drop_photo(call.argument))
        on("rename", lambda call: call.workspace.rename(call.number, call.text))
        on("remove", lambda call: call.workspace.retire(call.number))
        on("undo", lambda call: call.workspace.undo(call.number), self.status)
        screen.on([self.search.change], self.show, [self.search], self.outputs, self.status, trigger_mode="always_last")
        screen.on([widgets.action(own, "all")], self._only, [], [*self.outputs, self.search], self.status)
        screen.on([widgets.action(own, "add")], self._add, [], [tabs, form_name], self.status)
        screen.on([widgets.action(own, "map")], self._on_map, [], [tabs], self.status)

    def show(self, call: Call, search: str) -> Updates:
        """Return the classes that match the search, newest first."""
        wanted, state = name_key((search or "").strip()), call.workspace.state()
        classes = state.classes
        found = [one for key, one in reversed(classes.items()) if wanted in key]
        found.sort(key=lambda one: one.key != wanted)
        places = state.boxes()
        own = "".join(self._card(call, one, places, whole=one.key == wanted) for one in found[:_LISTED])
        if len(found) > _LISTED:
            own += markup.hint(f"and {len(found) - _LISTED:,} more. Search to find them.")
        empty = (
            "None has that in its name." if classes else "Nothing yet. What you teach in the first tab appears here."
        )
        base = [name for name in self._screen.services.method.base.manifest.classes if wanted in name_key(name)]
        chips = markup.row(f'<span class="tag">{markup.name(name)}</span>' for name in base)
        shown = {
            self.own: own or markup.hint(empty),
            self.retired: _retired(call, state.revision, wanted),
            self._base: chips if base else markup.hint("None has that in its name."),
        }
        return {**shown, **self._screen.header(call.workspace)}

    def _card(self, call: Call, one: StoredClass, places: Mapping[str, Box], whole: bool) -> str:
        ids = one.photos if whole else one.photos[-_PHOTOS:]
        jpegs = call.workspace.history.photos(ids)
        photos = [
            boxes.photo(
                jpeg, "", _SIDE, [boxes.plain(places[id_]), markup.remover("drop", id_, f"a photo of {one.name}")]
            )
            for id_, jpeg in zip(ids, jpegs, strict=False)
        ]
        photos += [markup.button(f"All {len(one.photos)}", "all", one.lineage)] * (len(ids) < len(one.photos))
        tools = [
            markup.button("Add photos", "add", one.lineage),
            markup.button("Show on the map", "map", one.lineage),
            markup.field("New name", "Rename", "rename", one.lineage),
            markup.button("Remove", "remove", one.lineage),
            markup.deleter(one.lineage),
        ]
        about = f'<b>{markup.name(one.name)}</b> <span class="hint">{taught_from(len(one.photos))}</span> '
        about += markup.credit(one.source)
        description = markup.hint(one.description[:300] + "…" * (len(one.description) > 300)) if one.description else ""
        return f'<div class="class"><p>{about}</p>{description}{markup.row(photos)}{markup.row(tools)}</div>'

    def _changed(self, call: Call, search: str, event: Event) -> Updates:
        undo = markup.button("Undo", "undo", event.id, "small") if event.kind != "undo" else ""
        return self.show(call, search) | {self.status: markup.notice("success", event.summary() + ".", undo)}

    def _only(self, call: Call) -> Updates:
        name = call.workspace.state().find(call.number).name
        return self.show(call, name) | {self.search: name}

    def _add(self, call: Call) -> Updates:
        return {self._tabs: gr.Tabs(selected="home"), self._form_name: call.workspace.state().find(call.number).name}

    def _on_map(self, call: Call) -> Updates:
        call.tab.focus = call.number
        return {self._tabs: gr.Tabs(selected="home")}


def _retired(call: Call, step: int, wanted: str) -> str:
    history = call.workspace.history
    every = history.retired(call.workspace.address)
    found = [one for one in every if wanted in one.key]
    if not found:
        return ""
    rows = "".join(
        markup.row(
            [
                *(markup.photo(jpeg, style="small") for jpeg in history.photos(one.photos[-3:])),
                f"<b>{markup.name(one.name)}</b>",
                markup.deleter(one.lineage, "small"),
            ]
        )
        for one in found[:_LISTED]
    )
    if len(found) == len(every) > 1:
        sure = "Delete all their photos? Press again"
        rows += markup.row([markup.button(f"Delete all {len(every):,} for good", "delete_all", step, "danger", sure)])
    note = markup.hint("You removed or undid these. Their photos are kept, so that History can bring them back.")
    return f"<h4>No longer in use</h4>{note}{rows}"
