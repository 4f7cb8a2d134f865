"""The real page in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.serving import APP, chromium, serving
from fscil_demo.cli import main
from fscil_demo.history import History
from fscil_demo.paths import EXAMPLES
from tests.helpers import CYAN, YELLOW, photo, run, write_photos

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def local(tiny_model):
    with serving([*APP, "--model", tiny_model]) as server:
        yield server


@pytest.fixture(scope="module")
def public(tiny_model):
    with serving([*APP, "--model", tiny_model, "--host", "127.0.0.1"], {"SPACE_ID": "someone/demo"}) as server:
        yield server


@pytest.fixture
def visit(browser):
    contexts = []

    def open_page(server, context=None, **options):
        contexts.append(context or browser.new_context(viewport={"width": 1440, "height": 1000}, **options))
        page = contexts[-1].new_page()
        page.goto(server.url)
        expect(page.locator("#map .point").first).to_be_visible()
        return page

    yield open_page
    for context in contexts:
        context.close()


def fill(page, name, files):
    page.locator("#photos input[type=file]").set_input_files(files)
    expect(page.locator("#photos .thumbnail-item")).to_have_count(len(files))
    page.get_by_label("Name", exact=True).fill(name)


def teach(page, name, files):
    fill(page, name, files)
    page.click("#teach")
    expect(page.locator(".success")).to_contain_text(f"Taught {name} from")


def try_photo(page, file):
    page.locator("#photo input[type=file]").set_input_files(file)


def on_map(page, trace):
    script = "name => document.querySelector('#map .js-plotly-plot').data.find(t => t.name === name)?.hovertext ?? []"
    return page.evaluate(script, trace)


@pytest.mark.weights
def test_a_new_thing_is_learned_mapped_and_still_known_after_a_restart(visit, home):
    with serving() as server:
        page, addresses = visit(server), []
        page.on("request", lambda request: addresses.append(request.url))
        page.reload()
        page.get_by_role("button", name="Zorblet").click()
        expect(page.locator(".verdict")).to_have_text("None of these")
        page.click("#teach")

        expect(page.locator(".verdict")).to_have_text("Zorblet")
        expect(page.locator(".loss")).to_contain_text("→")
        expect(page.locator("#map .textpoint", has_text="Zorblet")).to_be_visible()
        assert (len(on_map(page, "Base classes")), on_map(page, "Your photo")) == (96, ["Your photo"])
        expect(page.locator("#map-note")).to_contain_text("UMAP", timeout=600_000)
        assert all(address.startswith((server.url, "data:", "blob:")) for address in addresses)

    with serving() as server:
        page = visit(server)
        expect(page.locator("#classes")).to_contain_text("Zorblet 3 photos")
        expect(page.locator("#history")).to_contain_text("Taught Zorblet")
        try_photo(page, EXAMPLES / "Zorblet" / "zorblet-5.jpg")
        expect(page.locator(".verdict")).to_have_text("Zorblet")
        page.get_by_role("button", name="Remove it").click()
        expect(page.locator(".verdict")).to_have_text("None of these")


def test_bad_input_gets_a_message_and_stays_in_the_form(visit, local, tmp_path):
    page, files = visit(local), write_photos(tmp_path, YELLOW, 2)
    (tmp_path / "broken.jpg").write_bytes(b"junk")
    before = History().classes("default")

    fill(page, " ", [*files, tmp_path / "broken.jpg"])
    page.click("#teach")
    expect(page.locator("#progress")).to_contain_text("The name is empty")
    page.get_by_label("Name", exact=True).fill("Rex")
    page.click("#teach")
    expect(page.locator("#progress")).to_contain_text("Cannot read broken.jpg")
    page.get_by_text("Add a description").click()
    page.get_by_label("Description", exact=True).fill("Typed by hand.")
    page.get_by_label("Wikipedia title").fill("Hang up")
    page.get_by_role("button", name="Fetch from Wikipedia").click()
    expect(page.locator("#credit")).to_contain_text("Cannot reach Wikipedia")
    try_photo(page, tmp_path / "broken.jpg")
    expect(page.locator("#answer")).to_contain_text("Cannot read broken.jpg")

    expect(page.locator("#photos .thumbnail-item")).to_have_count(3)
    expect(page.get_by_label("Name", exact=True)).to_have_value("Rex")
    expect(page.get_by_label("Description", exact=True)).to_have_value("Typed by hand.")
    assert History().classes("default") == before


def test_a_wikipedia_description_is_filled_in_and_credited(visit, local):
    page = visit(local)

    page.get_by_text("Add a description").click()
    page.get_by_label("Wikipedia title").fill("Zorblets")
    page.get_by_role("button", name="Fetch from Wikipedia").click()
    expect(page.get_by_label("Description", exact=True)).to_have_value(re.compile("^A zorblet is"))
    page.get_by_label("Description", exact=True).fill("A zorblet is round.")
    page.click("#teach")

    expect(page.locator("#classes")).to_contain_text("Zorblet words alone Text from Wikipedia (edited), CC BY-SA")


def test_a_name_full_of_markup_stays_text(visit, local, tmp_path):
    name = "<i id=leak>${7*7} {{7*7}} `x` @children</i>"
    page, files = visit(local), write_photos(tmp_path, (225, 130, 30), 4)

    teach(page, name, files[:3])
    try_photo(page, files[3])

    expect(page.locator(".verdict")).to_have_text(name)
    expect(page.locator("#history")).to_contain_text(name)
    expect(page.locator("#map .textpoint", has_text="<i id=leak>")).to_be_visible()
    expect(page.locator("#leak")).to_have_count(0)


def test_an_iphone_photo_is_shown_and_a_tried_photo_can_be_taught(visit, local, tmp_path):
    page, shown = visit(local), "image => image.decode().then(() => image.naturalWidth)"
    photo((120, 20, 130)).save(tmp_path / "IMG_1.HEIC")
    photo((120, 20, 130), 1).save(tmp_path / "IMG_2.HEIC")

    fill(page, "plum", [tmp_path / "IMG_1.HEIC"])
    try_photo(page, tmp_path / "IMG_2.HEIC")
    for image in (page.locator("#photos img[src$='.png']"), page.locator("#photo img[src$='.png']")):
        assert image.evaluate(shown) == 48
    page.get_by_role("button", name="Teach it from this photo").click()
    expect(page.locator("#photos .thumbnail-item")).to_have_count(2)
    page.click("#teach")

    expect(page.locator(".verdict")).to_have_text("plum")


def test_the_command_line_and_the_local_app_share_a_workspace(visit, local, tiny_model, tmp_path):
    page, files = visit(local), write_photos(tmp_path, CYAN, 4)

    run(main, "enroll", "from the shell", *files[:3], "--model", tiny_model)
    try_photo(page, files[3])

    expect(page.locator(".verdict")).to_have_text("from the shell")
    expect(page.locator("#classes")).to_contain_text("from the shell")
    assert "Tried 003.png: from the shell" in run(main, "history").stdout


def test_a_visitor_through_a_tunnel_does_not_get_the_owner_s_workspace(visit, local, tmp_path):
    teach(visit(local), "the owner's", write_photos(tmp_path, (130, 225, 130)))

    page = visit(local, extra_http_headers={"X-Forwarded-For": "127.0.0.2"})

    expect(page.locator("#classes")).to_contain_text("Nothing yet")


def test_on_a_space_each_browser_has_its_own_workspace(visit, public, tmp_path):
    files = write_photos(tmp_path, YELLOW, 4)
    one, other = visit(public), visit(public)

    teach(one, "private", files[:3])
    try_photo(other, files[3])

    expect(other.locator(".verdict")).to_be_visible()
    assert "private" not in other.locator("body").inner_text()
    assert on_map(other, "Taught by you") == []
    expect(visit(public, one.context).locator("#classes")).to_contain_text("private")
    assert other.request.get(f"{public.url}/gradio_api/file={History().path}").status == 403
