"""The first tab, in Chromium."""

import base64
import csv
import io
import re
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.serving import APP, serving
from fscil_demo.paths import EXAMPLES
from tests.browsing import add_photos, download, on_map, open_tab, press, teach, try_photos, type_name, verdict
from tests.helpers import CYAN, PINK, YELLOW, encoded, photo, write_class_folders, write_photos

SEND = """([selector, kind, content]) => {
  const files = new DataTransfer();
  files.items.add(new File([Uint8Array.from(content)], "image.png", { type: "image/png" }));
  const event = kind === "drop" ? new DragEvent("drop", { dataTransfer: files, bubbles: true })
                                : new ClipboardEvent("paste", { clipboardData: files, bubbles: true });
  document.querySelector(selector).dispatchEvent(event);
}"""


@pytest.mark.weights
def test_two_clicks_teach_a_new_thing_and_the_walkthrough_tells_its_story(visit, home):
    with serving() as server:
        page, addresses = visit(server), []
        page.on("request", lambda request: addresses.append(request.url))
        page.reload()
        page.get_by_role("button", name="Zorblet").click()
        verdict(page).to_have_text("None of these")
        page.click("#teach")

        verdict(page).to_have_text("Zorblet")
        expect(page.locator("#progress .loss")).to_contain_text("→")
        expect(page.locator("#map .textpoint", has_text="Zorblet")).to_be_visible()
        assert (len(on_map(page, "Base classes")), on_map(page, "Your photo")) == (96, ["Your photo"])
        expect(page.locator("#map-note")).to_contain_text("UMAP", timeout=600_000)

        open_tab(page, "Walkthrough")
        for title in ("starts out knowing", "does not know this", "3 other photos", "tunes the words", "borrows"):
            expect(page.locator("#slide h2")).to_contain_text(title)
            press(page, "Next")
        expect(page.locator("#slide h2")).to_have_text("Now it knows, and forgot nothing")
        ours, naive = (float(cell.strip("%")) for cell in page.locator("#slide td b").all_inner_texts())
        assert ours > 95 > 90 > naive
        assert all(address.startswith((server.url, "data:", "blob:")) for address in addresses)

    with serving(environment={"HF_HUB_OFFLINE": "1"}) as server:
        page = visit(server)
        try_photos(page, EXAMPLES / "Zorblet" / "zorblet-5.jpg")
        verdict(page).to_have_text("Zorblet")
        assert on_map(page, "Taught by you") == ["Zorblet"]


def test_photos_are_dropped_pasted_and_taken_out_again(page, tmp_path):
    add_photos(page, write_photos(tmp_path, YELLOW, 2))
    page.evaluate(SEND, ["#photos .drop", "drop", list(encoded(photo(YELLOW, 5)))])
    page.evaluate(SEND, ["body", "paste", list(encoded(photo(CYAN)))])
    expect(page.locator("#tray img")).to_have_count(4)
    expect(page.locator("#tray .warning")).to_have_text("image.png looks unlike the other photos of this class.")

    page.locator("#tray .shot:has(.odd) .cross").click()
    expect(page.locator("#tray img")).to_have_count(3)
    type_name(page, "Rex")
    page.keyboard.press("Enter")

    expect(page.locator("#progress")).to_contain_text("Taught Rex from 3 photos")
    press(page, "Undo")
    expect(page.locator("#figures")).to_contain_text("0taught")


def test_teach_waits_for_photos_that_are_still_on_their_way(page, tmp_path):
    type_name(page, "Rex")
    page.locator("#photos input[type=file]").set_input_files(write_photos(tmp_path, YELLOW, 30))
    page.locator("#teach").dispatch_event("click")

    expect(page.locator("#progress")).to_contain_text("Taught Rex from 30 photos")


def test_the_webcam_takes_an_unmirrored_burst_and_then_answers_live_without_a_backlog(page):
    press(page, "Use the webcam")
    press(page, "Take shots while I turn it")
    expect(page.locator("#burst .status")).to_contain_text("Turn it slowly")
    expect(page.locator("#progress")).to_contain_text("Nothing moved")
    expect(page.locator("#tray img")).to_have_count(1)
    shot = Image.open(io.BytesIO(base64.b64decode(page.locator("#tray img").first.get_attribute("src").split(",")[1])))
    assert shot.convert("L").getpixel((5, 5)) < 100 < shot.convert("L").getpixel((shot.width - 5, 5))
    press(page, "Turn off", "#burst")
    type_name(page, "test card")
    page.click("#teach")
    expect(page.locator("#progress .success")).to_be_visible()

    held = []
    page.route("**/queue/join*", lambda route: held.append(route))
    press(page, "Live webcam")
    expect(page.locator("#live video")).to_be_visible()
    page.wait_for_timeout(1000)
    assert len(held) == 1
    page.unroute("**/queue/join*")

    verdict(page).to_have_text("test card")
    with page.expect_request("**/queue/join*"):
        pass
    open_tab(page, "History")
    expect(page.locator(".timeline li")).to_have_count(1)


def test_bad_input_gets_a_message_and_the_rest_stays_in_the_form(page, tmp_path):
    files = write_photos(tmp_path, YELLOW, 2)
    (tmp_path / "broken.jpg").write_bytes(b"junk")

    add_photos(page, [*files, tmp_path / "broken.jpg"], total=2)
    expect(page.locator("#progress")).to_contain_text("Cannot read broken.jpg")
    page.click("#teach")
    expect(page.locator("#progress")).to_contain_text("The name is empty")
    type_name(page, "Rex")
    page.get_by_text("Describe it").click()
    page.get_by_label("Description", exact=True).fill("Typed by hand.")
    for title, message in (("Hang up", "Cannot reach Wikipedia"), ("Busy", "slow down"), ("Nowhere", "no article")):
        page.get_by_label("Wikipedia title").fill(title)
        press(page, "Fetch from Wikipedia")
        expect(page.locator("#credit")).to_contain_text(message)
    try_photos(page, tmp_path / "broken.jpg")
    expect(page.locator("#answer")).to_contain_text("Cannot read broken.jpg")

    expect(page.get_by_label("Description", exact=True)).to_have_value("Typed by hand.")
    page.click("#teach")
    expect(page.locator("#progress")).to_contain_text("Taught Rex from 2 photos")


def test_wikipedia_offers_choices_translates_and_is_credited(page):
    description = page.get_by_label("Description", exact=True)
    page.get_by_text("Describe it").click()
    page.get_by_label("Wikipedia title").fill("Mercury")
    press(page, "Fetch from Wikipedia")
    press(page, "Mercury (planet)")
    expect(description).to_have_value("A planet.")

    page.get_by_label("Language").click()
    page.get_by_role("option", name="de", exact=True).click()
    page.get_by_label("Wikipedia title").fill("Zorbling")
    press(page, "Fetch from Wikipedia")
    expect(description).to_have_value(re.compile("^A zorblet is"))
    description.fill("A zorblet is round.")
    type_name(page, "Zorblet")
    page.click("#teach")
    expect(page.locator("#progress .success")).to_be_visible()

    open_tab(page, "Classes")
    expect(page.locator("#classes")).to_contain_text("Zorblet words alone Text from Wikipedia (edited), CC BY-SA")


def test_a_zip_and_a_folder_teach_many_classes_and_a_near_copy_gets_a_warning(page, tmp_path):
    write_class_folders(tmp_path / "one", {"Rex": YELLOW, "Fido": CYAN}, photos=3)
    write_class_folders(tmp_path / "two", {"Rex again": YELLOW, "Tom": PINK}, photos=2)
    (tmp_path / "two" / "Tom" / "Thumbs.db").write_text("junk")
    page.get_by_text("Teach many classes").click()

    page.locator("#many input[accept]").set_input_files(shutil.make_archive(tmp_path / "one", "zip", tmp_path, "one"))
    expect(page.locator("#progress")).to_contain_text("Taught 2 classes from 6 photos")
    page.locator("#many input[webkitdirectory]").set_input_files(tmp_path / "two")

    expect(page.locator("#progress")).to_contain_text("Taught 2 classes from 4 photos")
    expect(page.locator("#progress")).to_contain_text('Rex again: These photos already look like "Rex"')


@pytest.mark.parametrize(
    ("choice", "taught"),
    [("Read 2 classes", "pets (4) and toys (2)"), ("2: 3 classes", "<i>Rex (2), Tom (2) and ball (2)")],
)
def test_nested_folders_get_a_question_and_the_result_names_what_was_skipped(page, tmp_path, choice, taught):
    write_class_folders(tmp_path / "set", {"pets/<i>Rex": YELLOW, "pets/Tom": CYAN, "toys/ball": PINK}, photos=2)
    (tmp_path / "set" / "notes.txt").write_text("Mine.")
    page.get_by_text("Teach many classes").click()
    page.locator("#many input[accept]").set_input_files(shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set"))

    page.locator("#many-choice").get_by_text(choice).click()
    expect(page.locator("#figures")).to_contain_text("0taught")
    press(page, "Use these classes")

    expect(page.locator("#progress")).to_contain_text(taught)
    expect(page.locator("#progress")).to_contain_text("Skipped set/notes.txt: not a photo.")
    expect(page.locator("#many-choice")).to_be_hidden()


def test_an_answer_is_explained_corrected_and_limited_to_one_s_own_classes(page, tmp_path):
    files, (red,) = write_photos(tmp_path, YELLOW, 4), write_photos(tmp_path / "red", (225, 30, 30), 1)
    teach(page, "Rex", files[:3])
    try_photos(page, files[3])
    press(page, "Why?")
    expect(page.locator("#why")).to_contain_text(re.compile(r"its pictures.*its words.*Before Rex was taught: (?!Rex)"))
    expect(page.locator("#why img")).to_have_count(3)

    try_photos(page, red)
    verdict(page).to_have_text("red")
    page.get_by_label("Answer only with my classes").check()
    expect(page.locator("#answer .scores li.base")).to_have_count(0)
    page.get_by_label("Answer only with my classes").uncheck()
    verdict(page).to_have_text("red")
    other = page.locator("#answer .scores button").first
    name = other.get_attribute("data-arg")
    other.click()
    verdict(page).to_have_text(name)
    page.get_by_label("Its real name").fill("tomato")
    press(page, "Correct it")
    verdict(page).to_have_text("tomato")


def test_the_map_keeps_its_base_points_and_shows_a_class_close_up(page, tmp_path):
    expect(page.locator("#map-note")).to_contain_text("UMAP", timeout=600_000)
    before = on_map(page, "Base classes", "x")

    teach(page, "Rex", write_photos(tmp_path, YELLOW))

    expect(page.locator("#map .imagelayer image")).to_have_count(3)
    expect(page.locator("#map .annotation")).to_have_count(1)
    expect(page.locator("#graph")).to_contain_text(re.compile(r"borrowed from.*trust \d+%"))
    assert on_map(page, "Base classes", "x") == before


def test_markup_and_formulas_stay_text_in_the_page_and_in_the_csv(page, tmp_path):
    name, files = "=<i id=leak>${7*7} {{7*7}} `x` @children\"'</i>", write_photos(tmp_path, YELLOW, 5)
    teach(page, name, files[:3])
    try_photos(page, files[3])
    verdict(page).to_have_text(name)
    expect(page.locator("#map .textpoint", has_text="<i id=leak>")).to_be_visible()

    try_photos(page, [files[3], files[4].rename(tmp_path / "+猫 <b>.png")])
    expect(page.locator("#answer tr")).to_have_count(3)
    with download(page, "Download CSV").open(encoding="utf-8-sig", newline="") as file:
        assert [row[:2] for row in csv.reader(file)][1:] == [["003.png", f"'{name}"], ["'+猫 <b>.png", f"'{name}"]]
    for title, widget in (("Classes", "#classes"), ("History", "#history")):
        open_tab(page, title)
        expect(page.locator(widget)).to_contain_text(name)
    expect(page.locator("#leak")).to_have_count(0)


def test_every_kind_of_photo_gets_an_upright_thumbnail(page, real_data):
    files = sorted((real_data / "formats").iterdir())

    add_photos(page, files)

    sizes = page.locator("#tray img").evaluate_all(
        "images => Promise.all(images.map(i => i.decode().then(() => [i.alt, i.naturalWidth / i.naturalHeight])))"
    )
    assert [ratio for name, ratio in sizes if name.startswith("orientation")] == pytest.approx([1.5] * 4, abs=0.2)


def test_on_a_phone_nothing_is_wider_than_the_screen(visit, public, tmp_path):
    page = visit(public[0], viewport={"width": 390, "height": 800}, color_scheme="dark")
    teach(page, "a-very-long-name-" * 8, write_photos(tmp_path, YELLOW))

    for title, shown in (
        ("Classes", ".class"),
        ("Experiments", "#study"),
        ("History", ".timeline"),
        ("Walkthrough", "#slide h2"),
    ):
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        open_tab(page, title)
        expect(page.locator(shown)).to_be_visible()


def test_after_a_server_restart_an_open_page_still_has_its_classes_and_says_what_it_lost(
    visit, tiny_model, home, tmp_path
):
    files = write_photos(tmp_path, YELLOW, 4)
    with serving([*APP, "--model", tiny_model]) as server:
        page = visit(server)
        teach(page, "Rex", files[:3])
        add_photos(page, files[3:])
        type_name(page, "Fido")

    with serving([*APP, "--model", tiny_model], port=int(server.url.rpartition(":")[2])):
        page.click("#teach")
        expect(page.locator("#progress")).to_contain_text("no longer has these photos")
        try_photos(page, files[3])
        verdict(page).to_have_text("Rex")
