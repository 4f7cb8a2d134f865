"""Takes the README's screenshot from the real app: ``python -m scripts.screenshot``."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

from benchmarks.serving import chromium, serving


def main() -> None:
    """Teach the three examples in an empty workspace, and save the page."""
    with (
        tempfile.TemporaryDirectory() as home,
        serving(environment={"FSCIL_HOME": home}) as server,
        chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(server.url)
        expect(page.locator("#map-note")).to_contain_text("UMAP", timeout=600_000)
        for name in ("Quillpod", "Tumblewick", "Zorblet"):
            page.get_by_role("button", name=name).click()
            expect(page.locator("#progress")).to_contain_text("Now press Teach")
            page.click("#teach")
            expect(page.locator(".verdict")).to_have_text(name, timeout=60_000)
        page.wait_for_timeout(1000)
        page.screenshot(path=Path(__file__).parent.parent / "docs" / "screenshot.png")


if __name__ == "__main__":
    main()
