"""The first tab: examples, and the three cards."""

import gradio as gr

from fscil_demo.paths import EXAMPLE_SCENE
from fscil_demo.ui import markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates
from fscil_demo.ui.tabs.see import SeeCard
from fscil_demo.ui.tabs.teach import TeachCard
from fscil_demo.ui.tabs.trying import TryCard


class HomeTab:
    """Teach, try, and see it learn."""

    def __init__(self, screen: Screen) -> None:
        self._screen, services = screen, screen.services
        scene = markup.photo_button(EXAMPLE_SCENE, "Then find them in a scene", "scene")
        self._examples = widgets.panel(
            "examples", "pick", "scene", value=markup.examples("No photos at hand? Pick one:", services.examples, scene)
        )
        with gr.Row():
            with gr.Column(scale=3, min_width=300, elem_classes="card"):
                self.teach = TeachCard(screen)
            with gr.Column(scale=3, min_width=300, elem_classes="card"):
                self.trying = TryCard(screen)
            with gr.Column(scale=5, min_width=300, elem_classes="card"):
                self._see = SeeCard(screen)
        self.outputs = [*self.trying.outputs, *self._see.outputs, *screen.header_outputs]
        self.trying.wire(self._see)
        self.teach.wire(self.trying, self.show, self.outputs)
        outputs = [*self.teach.outputs, *self.outputs]
        screen.on(
            [widgets.action(self._examples, "pick")],
            self._pick,
            [self.trying.only_mine, *self.teach.typed],
            outputs,
            self.teach.progress,
        )
        mine = [self.trying.only_mine]
        screen.on([widgets.action(self._examples, "scene")], self._scene, mine, self.outputs, self.trying.answer)

    def show(self, call: Call, only_mine: bool) -> Updates:
        """Return all that depends on the classes, which another tab or the command line may have changed."""
        return self.trying.show(call, only_mine) | self._see.show(call) | self._screen.header(call.workspace)

    def _pick(self, call: Call, only_mine: bool, *typed: str) -> Updates:
        example = self._screen.services.example(call.number)
        return self.teach.fill(call, example, only_mine, *typed) | self._see.show_map(call)

    def _scene(self, call: Call, only_mine: bool) -> Updates:
        call.visit.reading(1)
        (shot,) = self._screen.services.embedder.shots([EXAMPLE_SCENE])
        return self.trying.ask(call, shot, only_mine) | self._see.show_map(call)
