"""The page: its tabs, and what happens when it or one of them is opened."""

import os

import gradio as gr

from fscil_demo import limits
from fscil_demo.ui import api, markup, widgets
from fscil_demo.ui.call import Call, Services
from fscil_demo.ui.screen import Screen, Updates
from fscil_demo.ui.server.visitors import valid_token
from fscil_demo.ui.tabs.classes import ClassesTab
from fscil_demo.ui.tabs.deleting import Deleting
from fscil_demo.ui.tabs.experiments import ExperimentsTab
from fscil_demo.ui.tabs.history import HistoryTab
from fscil_demo.ui.tabs.home import HomeTab
from fscil_demo.ui.tabs.walkthrough import WalkthroughTab


def build(services: Services, workspace: str | None) -> gr.Blocks:
    """Return the app. The owner's page opens ``workspace``, or else their current one."""
    with gr.Blocks(title="FSCIL Demo", analytics_enabled=False, fill_width=True) as app:
        screen = Screen(services)
        with gr.Tabs(elem_id="tabs") as tabs:
            with gr.Tab("Teach", id="home", elem_id="home") as first:
                home = HomeTab(screen)
            with gr.Tab("Classes") as second:
                classes = ClassesTab(screen, tabs, home.teach.name)
            with gr.Tab("Experiments") as third:
                experiments = ExperimentsTab(screen)
            with gr.Tab("History") as fourth:
                history = HistoryTab(screen)
            with gr.Tab("Walkthrough") as fifth:
                walkthrough = WalkthroughTab(screen)
        storage = widgets.panel("storage", "export")

        def arrive(call: Call, only_mine: bool) -> Updates:
            if call.visit.is_owner:
                call = call.within(workspace or call.workspace.name)
            else:
                call.visit.workspaces.keep_alive()
            return home.show(call, only_mine) | {storage: _storage(call, services)}

        mine, errors = [home.trying.only_mine], home.teach.progress
        named = app.load(valid_token, screen.token, screen.token, api_visibility="private", show_progress="hidden")
        arrivals = [
            screen.on([named.then], arrive, mine, [*home.outputs, storage], errors),
            screen.on([first.select], home.show, mine, home.outputs, errors),
            screen.on([second.select], classes.show, [classes.search], classes.outputs, classes.status),
            screen.on([third.select], experiments.show, [], experiments.outputs, experiments.status),
            screen.on([fourth.select], history.show, [], history.outputs, history.status),
        ]
        Deleting(screen, home, classes, experiments, history, [arrival.then for arrival in arrivals])
        screen.on([fifth.select], walkthrough.open, [], walkthrough.outputs, walkthrough.status)
        screen.on([widgets.action(storage, "export")], history.export, [], [screen.download, history.status], errors)
        api.add_endpoints(services, workspace)
    return app.queue(api_open=False)


def _storage(call: Call, services: Services) -> str:
    credits = "".join(markup.hint(f"{pack.title}: {pack.credit}") for pack in services.packs if pack.credit)
    if call.visit.is_owner:
        return (
            markup.hint("Your classes, small copies of their photos and your history stay on this computer.") + credits
        )
    lasting = not os.environ.get("SPACE_ID") or os.environ.get("FSCIL_HOME")
    until = f"you delete them or stay away for {limits.VISITOR_IDLE_DAYS} days"
    kept = (
        "Only this browser can open your classes. The server keeps them, small copies of their photos without "
        f"metadata, and your history until {until}. {'' if lasting else 'They also end when this Space restarts. '}"
        "Photos that you only try are not kept."
    )
    return markup.row([markup.hint(kept), markup.button("Export my classes", "export", style="small")]) + credits
