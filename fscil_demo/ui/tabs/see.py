"""The card that shows learning: the map, and the graph of one taught class."""

import gradio as gr

from fscil_demo.recognition import explain
from fscil_demo.ui import markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates


class SeeCard:
    """It explains the class in the tab's focus, or else the newest."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        widgets.heading("3 · See it learn")
        self._map = gr.Plot(show_label=False, container=False, elem_id="map")
        self._note = widgets.panel("map-note")
        self._graph = widgets.panel("graph")
        self._timer = gr.Timer(2, active=False)
        self.map_outputs = [self._map]
        self.outputs = [self._map, self._note, self._graph, self._timer]
        screen.on([self._timer.tick], self._await_umap, [], self.outputs, self._note)

    def show(self, call: Call) -> Updates:
        """Return the whole card. The timer runs until UMAP has replaced the PCA."""
        projection, recognizer = self._screen.services.prototype_map.projection, call.workspace.recognizer()
        waiting, focus = not projection.finished.is_set(), self._focus(call)
        note = f"Each class sits near those that look like it (a {projection.layout.kind} of the prototypes)."
        graph = markup.hint("Teach something, and this shows which known classes it borrowed from.")
        if focus:
            note += " The arrow, magnified, runs from the plain mean of the photos to the class's prototype."
            graph = "<h4>What it borrowed from</h4>" + markup.graph(focus, explain.lenders(recognizer, focus))
        note += " A finer layout is on its way." * waiting
        return {
            **self.show_map(call),
            self._note: markup.hint(note),
            self._graph: graph,
            self._timer: gr.Timer(active=waiting),
        }

    def show_map(self, call: Call) -> Updates:
        """Return the map alone."""
        state, focus, tried = call.workspace.state(), self._focus(call), call.tab.tried
        prototype_map = self._screen.services.prototype_map
        photos = call.workspace.history.photos(state.find(focus).photos[-prototype_map.PHOTOS :]) if focus else []
        query = (tried.shots[0].feature, tried.answers[0].label) if len(tried.answers) == 1 else None
        return {self._map: prototype_map.draw(state.recognizer, focus, photos, query)}

    def _await_umap(self, call: Call) -> Updates:
        return self.show(call) if self._screen.services.prototype_map.projection.finished.is_set() else {}

    def _focus(self, call: Call) -> str:
        state = call.workspace.state()
        names, chosen = [one.name for one in state.recognizer.taught], state.get(call.tab.focus)
        return chosen.name if chosen and chosen.name in names else next(reversed(names), "")
