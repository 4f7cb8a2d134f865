"""Makes the README's animation from the real app: ``python -m scripts.animation``."""

import io
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from benchmarks.serving import chromium, serving

_TARGET, _WIDTH = Path(__file__).parent.parent / "docs" / "demo.gif", 1040


def main() -> None:
    """Teach two examples in an empty workspace, find them in the scene, ask why, and end in the walkthrough."""
    frames: list[tuple[Image.Image, int]] = []
    expect.set_options(timeout=600_000)
    with (
        tempfile.TemporaryDirectory() as home,
        serving(environment={"FSCIL_HOME": home}) as server,
        chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1400, "height": 1040})

        def keep(selector: str, text: str, milliseconds: int) -> None:
            expect(page.locator(selector)).to_contain_text(text)
            page.wait_for_timeout(1000)
            frame = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
            frame.thumbnail((_WIDTH, _WIDTH), Image.Resampling.LANCZOS)
            frames.append((frame.quantize(method=Image.Quantize.FASTOCTREE), milliseconds))

        page.goto(server.url)
        keep("#map-note", "UMAP", 1200)
        for name in ("Quillpod", "Zorblet"):
            page.get_by_role("button", name=name, exact=True).click()
            keep("#progress", "Now press Teach", 2000)
            page.click("#teach")
            keep("#progress", f"Taught {name}", 2600)
        page.get_by_role("button", name="Then find them in a scene").click()
        keep("#answer", "In this photo", 3000)
        page.get_by_role("button", name="Why?").click()
        keep("#why", "The parts that match", 2600)
        page.get_by_role("tab", name="Walkthrough").click()
        page.get_by_role("button", name="Nothing forgotten").click()
        keep("#slide", "Naive", 3500)
    images, durations = zip(*frames, strict=True)
    images[0].save(_TARGET, save_all=True, append_images=images[1:], duration=list(durations), loop=0)


if __name__ == "__main__":
    main()
