"""The running app's memory and waiting times, while Chromium uses it from a cold start."""

import contextlib
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from PIL import Image
from playwright.sync_api import Page, expect

from benchmarks.serving import Server, chromium, serving
from fscil_demo.examples import load_examples

_ROUNDS = 12
_PHONE_PHOTO = (4032, 3024)


def resident_bytes(server: Server) -> int:
    """Return the resident memory of the app and its UMAP process together."""
    total = 0
    for process in server.family():
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def wait_for(page: Page, action: Callable[[], object], selector: str, text: str) -> float:
    """Return the seconds from an action until the page shows a text."""
    start = time.perf_counter()
    action()
    script = "([selector, text]) => document.querySelector(selector)?.innerText.includes(text)"
    page.wait_for_function(script, arg=[selector, text])
    return time.perf_counter() - start


def use(page: Page, folder: Path) -> dict[str, list[float]]:
    """Teach and try in turn, with small photos and with a phone's."""
    waits: dict[str, list[float]] = {}
    examples = load_examples()
    for number in range(_ROUNDS):
        example, large = examples[number % len(examples)], number % 2
        files = [folder / f"round{number}-{place}.jpg" for place in range(len(example.photos) + 1)]
        for source, file in zip([*example.photos, example.query], files, strict=True):
            with Image.open(source) as image:
                image.resize(_PHONE_PHOTO if large else image.size).save(file, quality=92)
        size, name = "12 megapixels" if large else "320 pixels", f"thing {number}"
        page.locator("#photos input[type=file]").set_input_files(files[:-1])
        expect(page.locator("#photos .thumbnail-item")).to_have_count(len(files) - 1)
        page.get_by_label("Name", exact=True).fill(name)
        taught = wait_for(page, lambda: page.dispatch_event("#teach", "click"), "#progress", f"Taught {name} ")
        upload = page.locator("#photo input[type=file]")
        tried = wait_for(page, lambda: upload.set_input_files(files[-1]), "#history", files[-1].name)  # noqa: B023
        waits.setdefault(f"Teach 3 photos of {size}, click to result", []).append(taught)
        waits.setdefault(f"Try a photo of {size}, upload to answer", []).append(tried)
        page.locator("#photo").get_by_label("Remove Image").click()
        expect(page.locator(".verdict")).to_have_count(0)
    return waits


def main() -> None:
    """Print the figures. The layout's and numba's caches start empty; the weights should be downloaded."""
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folders = {name: f"{scratch}/{name}" for name in ("FSCIL_HOME", "FSCIL_CACHE", "NUMBA_CACHE_DIR")}
        start, samples, finished = time.perf_counter(), [], threading.Event()
        with serving(environment=folders) as server:

            def watch() -> None:
                while not finished.wait(0.05):
                    samples.append(resident_bytes(server))

            watcher = threading.Thread(target=watch, daemon=True)
            watcher.start()
            page = browser.new_page(viewport={"width": 1440, "height": 1000})
            page.goto(server.url)
            page.wait_for_selector("#map .point")
            print(f"Start to a usable page: {time.perf_counter() - start:.1f} s")
            expect(page.locator("#map-note")).to_contain_text("UMAP", timeout=600_000)
            print(f"Start to the UMAP layout: {time.perf_counter() - start:.1f} s")
            for title, waits in use(page, Path(scratch)).items():
                print(f"{title}: {statistics.median(waits):.2f} s")
            finished.set()
            watcher.join()
            print(f"Resident memory: {max(samples) / 1e9:.2f} GB at most, {samples[-1] / 1e9:.2f} GB at the end")


if __name__ == "__main__":
    main()
