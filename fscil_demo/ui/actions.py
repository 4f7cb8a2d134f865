"""What each control does. A handler that fails says why and leaves the form as it was."""

import contextlib
import os
import queue
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gradio as gr

from fscil_demo.errors import FscilError
from fscil_demo.examples import Example
from fscil_demo.history import Event
from fscil_demo.model.method import Progress, Stage
from fscil_demo.names import clean_name
from fscil_demo.ui import markup
from fscil_demo.ui.page import Page
from fscil_demo.ui.tab import Query, Tab
from fscil_demo.ui.uploads import Upload, gallery_paths, uploaded_path, viewable
from fscil_demo.ui.views import Updates, show_answer, show_classes, show_map
from fscil_demo.ui.visitors import Visit, Visitors, valid_token


class Actions:
    """The handlers. Each returns updates for just the widgets that it changes."""

    def __init__(self, page: Page, visitors: Visitors) -> None:
        self._page, self._visitors = page, visitors

    def open(self, token: str, request: gr.Request) -> Updates:
        """Show the visitor's workspace, and give a new browser its token."""
        page, token = self._page, valid_token(token)
        updates: Updates = {page.token: token, page.storage: markup.hint(_storage(self._visitors.is_owner(request)))}
        try:
            visit = self._visitors.visit(token, request)
            return updates | self._refresh(visit, Tab())
        except FscilError as error:
            return updates | {page.progress: markup.problem(str(error))}

    def show_photos(self, photos: list[Upload] | None) -> Updates:
        """Make photos visible whose format the browser cannot show."""
        page, problems, shown = self._page, [], []
        try:
            paths = gallery_paths(photos)
        except FscilError as error:
            return {page.progress: markup.problem(str(error))}
        for path in paths:
            try:
                shown.append(viewable(path))
            except FscilError as error:
                problems.append(markup.problem(str(error)))
                shown.append(path)
        return {page.progress: "".join(problems)} | ({page.photos: shown} if shown != paths else {})

    def fetch(self, tab: Tab, title: str, name: str) -> Updates:
        """Fill in the description from Wikipedia, by the title or else by the name."""
        page = self._page
        try:
            article = tab.fetch(title or "", name or "")
        except FscilError as error:
            return {page.credit: markup.problem(str(error))}
        return {
            page.description: article.text,
            page.credit: markup.credit(article.url),
            **({} if name else {page.name: article.title}),
        }

    def teach(
        self,
        token: str,
        tab: Tab,
        photos: list[Upload] | None,
        name: str,
        description: str,
        title: str,
        request: gr.Request,
    ) -> Iterator[Updates]:
        """Enroll a class, showing each stage as it happens."""
        page, reports = self._page, []
        try:
            visit, paths, name = self._visitors.visit(token, request), gallery_paths(photos), clean_name(name or "")
            description, source = tab.description_and_source(title or "", description or "")
            for news in _streamed(lambda report: visit.workspace.enroll(name, paths, description, source, report)):
                if isinstance(news, list):
                    reports += news
                    yield {page.progress: markup.stages(reports)}
                else:
                    cleared: Updates = dict.fromkeys([page.name, page.description, page.title, page.credit], "")
                    cleared |= {page.photos: None, page.removed: ""}
                    tab.article = None
                    yield cleared | {page.progress: markup.stages(reports, news)} | self._refresh(visit, tab)
        except FscilError as error:
            yield {page.progress: markup.problem(str(error))}

    def try_photo(self, token: str, tab: Tab, photo: Upload | None, request: gr.Request) -> Updates:
        """Answer for the photo, or clear the answer if there is none."""
        page, tab.query = self._page, None
        updates: Updates = {}
        try:
            visit = self._visitors.visit(token, request)
            try:
                if photo:
                    path = uploaded_path(photo)
                    tab.query = _query(visit, path)
                    if (shown := viewable(path)) != path:
                        updates[page.photo] = shown
            finally:  # a bad photo still clears the last one's answer from the map
                updates |= self._refresh(visit, tab)
        except FscilError as error:
            updates[page.answer] = markup.problem(str(error))
        return updates

    def pick(self, example: Example) -> Callable[[str, Tab, gr.Request], Updates]:
        """Return the handler that fills the form with an example and tries its last photo."""
        page = self._page

        def pick_example(token: str, tab: Tab, request: gr.Request) -> Updates:
            form: Updates = dict.fromkeys([page.description, page.title, page.credit], "")
            form |= {page.photos: example.photos, page.name: example.name, page.photo: example.query}
            form |= {page.progress: markup.hint("Now press Teach.")}
            try:
                visit = self._visitors.visit(token, request)
                tab.query, tab.article = _query(visit, example.query), None
                return form | self._refresh(visit, tab)
            except FscilError as error:
                return form | {page.answer: markup.problem(str(error))}

        return pick_example

    def adopt(self, photos: list[Upload] | None, photo: Upload | None) -> Updates:
        """Add the tried photo to those to teach from."""
        page = self._page
        try:
            paths = dict.fromkeys([*gallery_paths(photos), uploaded_path(photo or {})])
        except FscilError as error:
            return {page.progress: markup.problem(str(error))}
        return {page.photos: list(paths), page.progress: markup.hint("Type its name, then press Teach.")}

    def remove(self, token: str, tab: Tab, name: str | None, request: gr.Request) -> Updates:
        """Forget a class."""
        page = self._page
        try:
            visit = self._visitors.visit(token, request)
            event = visit.workspace.remove(name or "")
            return {page.removed: markup.hint(event.summary() + "."), page.progress: ""} | self._refresh(visit, tab)
        except FscilError as error:
            return {page.removed: markup.problem(str(error))}

    def await_umap(self, token: str, tab: Tab, request: gr.Request) -> Updates:
        """Redraw the map once UMAP has finished."""
        page, query = self._page, tab.query
        if self._visitors.projection.finished.is_set():
            with contextlib.suppress(FscilError):  # the next action will report it
                visit = self._visitors.visit(token, request)
                recognizer = visit.workspace.recognizer()
                answer = recognizer.predict_features(query.features)[0] if query else None
                return show_map(page, visit, recognizer, query, answer)
        return {page.map_timer: gr.skip()}

    def _refresh(self, visit: Visit, tab: Tab) -> Updates:
        """The classes are shown again too, since another tab or the command line may have changed them."""
        return show_classes(self._page, visit) | show_answer(self._page, visit, tab)


def _query(visit: Visit, path: Path) -> Query:
    return Query(path.name, visit.workspace.recognizer().embed(path))


def _streamed(work: Callable[[Progress], Event]) -> Iterator[list[Stage] | Event]:
    """Yield the reports that have come since the last yield, and then the result. The work never waits."""
    reports: queue.SimpleQueue[Stage | None] = queue.SimpleQueue()
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(work, reports.put)
        result.add_done_callback(lambda _: reports.put(None))
        news: list[Stage | None] = []
        while None not in news:
            news = [reports.get(), *(reports.get() for _ in range(reports.qsize()))]
            yield [report for report in news if report]
        yield result.result()


def _storage(owner: bool) -> str:
    if owner:
        return "Your classes, small copies of their photos and your history stay on this computer."
    until = (
        "the Space restarts"
        if os.environ.get("SPACE_ID") and not os.environ.get("FSCIL_HOME")
        else "its owner deletes them"
    )
    return (
        "Only this browser can open your classes. The server keeps them, small copies of their photos and your history "
        f"until {until}. Removing a class deletes those copies. Uploaded files are deleted within two hours."
    )
