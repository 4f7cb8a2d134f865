"""The teaching form's description, typed or fetched from Wikipedia."""

from collections.abc import Iterator

import gradio as gr

from fscil_demo.inputs.wikipedia import WhichArticleError
from fscil_demo.ui import markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates
from fscil_demo.ui.tab_state import Form, TabState

_LANGUAGES = "en ar de es fa fr hi id it ja ko nl pl pt ru sv tr uk vi zh".split()


class Describe:
    """A description, and the article that it came from."""

    def __init__(self, screen: Screen, name: gr.Textbox) -> None:
        self._name = name
        with gr.Accordion("Describe it (words are enough)", open=False):
            self.description = gr.Textbox(
                label="Description", placeholder="What it is, in English", lines=2, max_lines=5
            )
            with gr.Row():
                self._title = gr.Textbox(
                    label="Wikipedia title", placeholder="Axolotl", max_lines=1, scale=2, min_width=130
                )
                self._language = gr.Dropdown(
                    _LANGUAGES, value="en", label="Language", allow_custom_value=True, min_width=90
                )
            fetch = gr.Button("Fetch from Wikipedia", size="md")
            self._credit = widgets.panel("credit", "choose")
        self.inputs = [self.description, self._title, self._language]
        self.outputs = [self.description, self._title, self._credit]
        for triggers in ([fetch.click, self._title.submit], [widgets.action(self._credit, "choose")]):
            screen.on(triggers, self._fetch, [name, self._title, self._language], [*self.outputs, name], self._credit)

    def cleared(self, tab: TabState) -> Updates:
        """Return the part, emptied."""
        tab.article = None
        return {self.description: "", self._title: "", self._credit: ""}

    def restored(self, tab: TabState, form: Form) -> Updates:
        """Return the part as it was in a form that was put aside."""
        tab.article, tab.article_title = form.article, form.title
        credit = markup.credit(form.article.credit(form.description)) if form.article else ""
        return {self.description: form.description, self._title: form.title, self._credit: credit}

    def _fetch(self, call: Call, name: str, title: str, language: str) -> Iterator[Updates]:
        title = call.argument or title or name or ""
        yield {self._credit: markup.hint("Asking Wikipedia…")}
        try:
            article = call.tab.fetch(title, language)
        except WhichArticleError as error:
            if not error.titles:
                raise
            choices = markup.row(markup.button(other, "choose", other) for other in error.titles)
            yield {self._credit: markup.notice("warning", f"{error.problem} Did you mean:") + choices}
            return
        filled: Updates = {self.description: article.text, self._title: title, self._credit: markup.credit(article.url)}
        yield filled | ({} if name else {self._name: article.title})
