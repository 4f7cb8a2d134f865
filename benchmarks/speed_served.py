"""Speed through HTTP and the page, and the server's memory."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from playwright.sync_api import Page, expect

from benchmarks.client import Visitor
from benchmarks.serving import PUBLIC, Server, chromium, serving
from benchmarks.timing import Inputs, medians, report, seconds
from fscil_demo import Recognizer

_VISITORS, _RUSH_SECONDS, _WORKSPACES, _ROUNDS = 16, 8, 100, 9
# From the user's own event to the frame after each awaited thing has changed, on the page's clock.
_WATCH = """([event, selectors]) => { window.timing = new Promise((resolve) => {
  const content = (e) => e && (e.data ? JSON.stringify(e.data) : e.innerHTML);
  const look = (s) => content(document.querySelector(s));
  const before = selectors.map(look), times = selectors.map(() => null);
  document.addEventListener(event, ({ timeStamp }) => {
    const frame = () => {
      selectors.forEach((s, i) => {
        if (times[i] === null && look(s) && look(s) !== before[i]) times[i] = (performance.now() - timeStamp) / 1000;
      });
      times.includes(null) ? requestAnimationFrame(frame) : resolve(times);
    };
    requestAnimationFrame(frame);
  }, { capture: true, once: true });
}); }"""
_MAP = "#map .js-plotly-plot"


def http(inputs: Inputs) -> None:
    """The start, the API, many visitors at once, and memory."""
    small, model = inputs.small, Recognizer.load()

    def first_answer(_: int) -> None:
        with serving() as started:
            visitor = Visitor(started.url)
            visitor.api("predict", visitor.upload(small[0]))

    script = [sys.executable, "-m", "benchmarks.stock", str(small[0])]
    starts = [first_answer, lambda _: subprocess.run(script, check=True, capture_output=True)]
    report("HTTP: start to first answer", *medians(starts, 3, warm_up=False), beside="stock script")
    with serving(environment=PUBLIC) as server:
        one = Visitor(server.url)
        one.api("enroll", "warm-up", one.upload(small[0]), "")
        _settle(server)
        for what, files in (("one photo", small), ("a 12-megapixel JPEG", inputs.large * 3)):
            works = [lambda n, f=files: one.api("predict", one.upload(f[n])), lambda n, f=files: model.predict(f[n])]
            report(f"HTTP: upload and predict {what}", *medians(works, _ROUNDS), beside="Python")
        enroll = [
            lambda n: one.api("enroll", f"class {n}", one.upload(*small[:5]), ""),
            lambda _: Recognizer(model.method).enroll("Rex", small[:5]),
        ]
        report("HTTP: upload and enroll 5 photos", *medians(enroll, 3), beside="Python")
        crowd = [Visitor(server.url, one.config) for _ in range(_VISITORS)]
        alone, together = _rush(crowd[:1], small[0]), _rush(crowd, small[0])
        rates = f"{len(together) / _RUSH_SECONDS:.1f} a second; one visitor {len(alone) / _RUSH_SECONDS:.1f}"
        print(f"HTTP: {_VISITORS} visitors predicting: {rates}; {len(together) / len(alone):.2f} times its rate")
        with ThreadPoolExecutor(1) as pool:
            pool.submit(one.api, "enroll", "big", one.upload(*small[:200]), "")
            report(
                "HTTP: their longest wait during a 200-photo enrollment",
                max(_rush(crowd, small[0])),
                max(together),
                beside="without",
            )
        for number in range(_WORKSPACES):
            visitor = Visitor(server.url, one.config)
            visitor.api("enroll", "Rex", visitor.upload(small[number]), "")
        print(f"Resident memory after {_WORKSPACES} more workspaces: {server.process.memory_info().rss / 1e9:.2f} GB")


def page(inputs: Inputs) -> None:
    """Click to paint in Chromium, beside the bare Python call plus an empty Gradio round trip."""
    model, beside = Recognizer.load(), "Python + empty round trip"
    with chromium() as browser:
        tab = browser.new_page(viewport={"width": 1440, "height": 1000})
        with serving([sys.executable, "-m", "benchmarks.empty_app"]) as server:
            tab.goto(server.url)
            (empty,) = _waits(tab, "click", ["#answer .prose"], lambda _: tab.click("#go"))
        report("Page: an empty Gradio round trip", empty)
        with serving() as server:
            tab.goto(server.url)
            expect(tab.locator("#map-note")).to_contain_text("UMAP", timeout=600_000)
            _settle(server)
            for what, files in (("a photo", inputs.small[::7]), ("a 12-megapixel JPEG", inputs.large * 3)):
                (bare,) = medians([lambda n, f=files: model.predict(f[n])], _ROUNDS)
                choose = lambda n, f=files: tab.locator("#photo input[type=file]").set_input_files(f[n])  # noqa: E731
                answer, drawn = _waits(tab, "change", ["#answer .preview", _MAP], choose)
                report(f"Page: try {what}, to the answer", answer, bare + empty, beside=beside)
                report(f"Page: try {what}, to the map", drawn, bare + empty, beside=beside)

            def fill(number: int) -> None:
                tab.locator("#photos input[type=file]").set_input_files(inputs.small[5 * number : 5 * number + 5])
                expect(tab.locator("#tray img")).to_have_count(5)
                tab.get_by_label("Name", exact=True).fill(f"class {number}")

            (bare,) = medians([lambda _: Recognizer(model.method).enroll("Rex", inputs.small[:5])], 3)
            done, drawn = _waits(tab, "click", ["#progress .success", _MAP], lambda _: tab.click("#teach"), fill)
            report("Page: Teach with 5 photos, to the result", done, bare + empty, beside=beside)
            report("Page: Teach with 5 photos, to the map", drawn, bare + empty, beside=beside)
            for title, shown in (("Classes", ".class"), ("History", ".timeline"), ("Walkthrough", "#slide h2")):
                report(
                    f"Page: open the {title} tab",
                    *_waits(tab, "click", [shown], lambda _, t=title: tab.get_by_role("tab", name=t).click(), rounds=0),
                )
            tab.get_by_role("tab", name="Experiments").click()
            tab.get_by_role("button", name="Run", exact=True).click()
            report(
                "Page: the default experiment",
                seconds(lambda: tab.locator("#study-status .success").wait_for(timeout=600_000)),
            )


def _waits(
    tab: Page,
    event: str,
    selectors: Sequence[str],
    act: Callable[..., object],
    prepare: Callable[..., object] = int,
    rounds: int = _ROUNDS,
) -> list[float]:
    times = []
    for number in range(rounds + 1):
        prepare(number)
        time.sleep(0.4)
        tab.evaluate(_WATCH, [event, selectors])
        act(number)
        times.append(tab.evaluate("window.timing"))
    return [statistics.median(each) for each in zip(*times[bool(rounds) :], strict=True)]


def _rush(visitors: Sequence[Visitor], file: Path) -> list[float]:
    """Return the wait of every prediction that these visitors get, each asking again at once."""

    def ask(visitor: Visitor) -> list[float]:
        waits, uploaded = [], visitor.upload(file)
        while (start := time.perf_counter()) < end:
            visitor.api("predict", uploaded)
            waits += [time.perf_counter() - start] * (time.perf_counter() <= end)
        return waits

    end = time.perf_counter() + _RUSH_SECONDS
    with ThreadPoolExecutor(len(visitors)) as pool:
        return [wait for waits in pool.map(ask, visitors) for wait in waits]


def _settle(server: Server) -> None:
    """Wait until the server has finished warming up."""
    time.sleep(2)
    while server.process.cpu_percent(1) > 30 or len(server.family()) > 1:
        pass
