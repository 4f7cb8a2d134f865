"""Deleting for good, from any tab. Afterwards no tab still shows what was deleted."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr

from fscil_demo.inputs.names import count
from fscil_demo.ui import markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates
from fscil_demo.ui.tab_state import Tried
from fscil_demo.ui.tabs.classes import ClassesTab
from fscil_demo.ui.tabs.experiments import ExperimentsTab
from fscil_demo.ui.tabs.history import HistoryTab
from fscil_demo.ui.tabs.home import HomeTab


class Deleting:
    """Connects the buttons that delete. ``arrivals`` are the events at which another window's deletion is noticed."""

    def __init__(
        self,
        screen: Screen,
        home: HomeTab,
        classes: ClassesTab,
        experiments: ExperimentsTab,
        history: HistoryTab,
        arrivals: Sequence[Any],
    ) -> None:
        self._home, self._classes, self._experiments, self._history = home, classes, experiments, history
        self._messages = [home.teach.progress, classes.status, classes.search, experiments.status, history.status]
        tabs = [*home.outputs, *home.teach.outputs, *classes.outputs, *experiments.outputs, *history.outputs]
        outputs, mine = [*tabs, *self._messages], [home.trying.only_mine]

        def on(widget: gr.HTML, action: str, delete: Callable[[Call], tuple[Call, str]], status: gr.HTML) -> None:
            def handler(call: Call, only_mine: bool) -> Updates:
                owner, before = call.visit.workspaces.owner, call.workspace.name
                call, news = delete(call)
                screen.services.transfers.forget(owner, None if action == "wipe" else before)
                form = home.teach.cleared(call) if action == "wipe" else {}
                return form | self._redraw(call, only_mine) | {status: markup.notice("success", news)}

            screen.on([widgets.action(widget, action)], handler, mine, outputs, status)

        on(classes.own, "delete", _one_class, classes.status)
        on(classes.retired, "delete", _one_class, classes.status)
        on(classes.retired, "delete_all", _retired_classes, classes.status)
        on(history.timeline, "delete", _one_class, history.status)
        on(history.dangers, "delete", _workspace, history.status)
        on(history.dangers, "wipe", _everything, history.status)
        for arrival in arrivals:
            screen.on([arrival], self._catch_up, mine, outputs, home.teach.progress)

    def _catch_up(self, call: Call, only_mine: bool) -> Updates:
        seen, call.tab.last_deletion = call.tab.last_deletion, _last_deletion(call)
        return self._redraw(call, only_mine) if seen not in (None, call.tab.last_deletion) else {}

    def _redraw(self, call: Call, only_mine: bool) -> Updates:
        call.tab.last_deletion, call.tab.study = _last_deletion(call), None
        tabs = self._home.show(call, only_mine) | self._classes.show(call, "") | self._history.show(call)
        return tabs | self._experiments.show(call) | dict.fromkeys(self._messages, "")


def _last_deletion(call: Call) -> int:
    return call.workspace.history.last_deletion(call.workspace.address)


def _one_class(call: Call) -> tuple[Call, str]:
    call.workspace.remove(call.number)
    return call, "Deleted the class and its photos for good."


def _retired_classes(call: Call) -> tuple[Call, str]:
    event = call.workspace.remove_retired(call.number)
    return call, f"Deleted {count(int(event.detail or 0), 'class')} and their photos for good."


def _workspace(call: Call) -> tuple[Call, str]:
    call.visit.workspaces.delete(call.workspace.name)
    call.tab.running, call.tab.tried = False, Tried()
    after = call.within(call.visit.workspaces.current())
    return after, f'Deleted "{call.workspace.name}". You are in the workspace "{after.workspace.name}".'


def _everything(call: Call) -> tuple[Call, str]:
    call.visit.workspaces.delete_all()
    call.tab.clear()
    return call.within(call.visit.workspaces.current()), "Deleted all your classes, photos and history."
