"""Double clicks, second tabs and changes of mind, in Chromium."""

from playwright.sync_api import expect

from tests.browsing import add_photos, confirm, open_tab, press, teach, try_photos, type_name, verdict
from tests.helpers import CYAN, PINK, YELLOW, write_photos

WATCH_STREAMS = """() => {
  const devices = navigator.mediaDevices, ask = devices.getUserMedia.bind(devices);
  window.streams = [];
  devices.getUserMedia = async (wish) => { const stream = await ask(wish); streams.push(stream); return stream; };
}"""


def test_neither_a_double_click_nor_two_quick_key_presses_confirm_a_deletion(page, tmp_path):
    teach(page, "Rex", write_photos(tmp_path, YELLOW))

    for tab, label in (("Classes", "Delete for good"), ("History", "Delete everything")):
        open_tab(page, tab)
        page.get_by_role("button", name=label).dblclick(delay=50)
        expect(page.locator(".armed:visible")).to_be_enabled()
    page.get_by_role("button", name="Delete this workspace").evaluate("button => { button.click(); button.click(); }")

    page.reload()
    expect(page.locator("#figures")).to_contain_text("1taught")


def test_a_card_deletes_the_class_that_it_shows_whatever_another_tab_renamed(visit, public, tmp_path):
    page = visit(public[0])
    teach(page, "A", write_photos(tmp_path / "a", YELLOW, 3))
    teach(page, "B", write_photos(tmp_path / "b", CYAN, 2))
    open_tab(page, "Classes")
    expect(page.locator(".class")).to_have_count(2)
    other = visit(public[0], page.context)
    open_tab(other, "Classes")
    for photos, name in (("3 photos", "C"), ("2 photos", "A")):
        other.locator(".class", has_text=photos).get_by_label("New name").fill(name)
        other.keyboard.press("Enter")
        expect(other.locator("#class-status")).to_contain_text(f"to {name}")

    confirm(page, "Delete for good", ".class:has-text('3 photos')")

    expect(page.locator(".class > p")).to_have_text(["A 2 photos"])


def test_a_deleted_class_is_on_no_tab_of_either_window_and_not_in_the_file(visit, public, tmp_path):
    (server, folder), files = public, write_photos(tmp_path, YELLOW, 4)
    page, tried = visit(server), files[3].rename(tmp_path / "hush-file.png")
    other = visit(server, page.context)
    teach(other, "Hush", files[:3])
    for each in (page, other):
        try_photos(each, tried)
        verdict(each).to_have_text("Hush")
        open_tab(each, "History")
        expect(each.locator("#history")).to_contain_text("hush-file")
    open_tab(page, "Classes")

    confirm(page, "Delete for good", "#classes")

    expect(page.locator("#class-status")).to_contain_text("Deleted")
    open_tab(other, "Teach")
    for each in (page, other):
        each.wait_for_function("!/hush/i.test(document.body.innerHTML)")
        expect(each.locator("#answer img")).to_have_count(0)
    assert b"hush" not in (folder / "history.sqlite").read_bytes().lower()


def test_an_undone_class_is_offered_for_deletion_and_going_back_says_that_it_is_gone(page, tmp_path):
    teach(page, "Rex", write_photos(tmp_path, YELLOW))
    press(page, "Undo")
    expect(page.locator("#progress")).to_contain_text("Undid")
    open_tab(page, "Classes")

    confirm(page, "Delete for good", "#retired")

    expect(page.locator("#class-status")).to_contain_text("Deleted")
    open_tab(page, "History")
    expect(page.locator(".timeline img")).to_have_count(0)
    press(page, "Go back to here", ".timeline .enroll")
    expect(page.locator("#history-status .warning")).to_contain_text("without 1 class that cannot come back")


def test_a_second_correction_replaces_the_first_and_can_be_undone(page, tmp_path):
    try_photos(page, write_photos(tmp_path, PINK, 1))
    for name in ("Wiskers", "Whiskers"):
        page.get_by_label("Its real name").fill(name)
        press(page, "Correct it")
        verdict(page).to_have_text(name)

    expect(page.locator("#why")).to_contain_text("Wiskers had only this photo")
    expect(page.locator("#figures")).to_contain_text("1taught")
    press(page, "Undo", "#why")
    verdict(page).to_have_text("Wiskers")


def test_the_camera_is_off_after_a_double_click_and_turn_off(page):
    page.evaluate(WATCH_STREAMS)

    page.get_by_role("button", name="Use the webcam").evaluate("button => { button.click(); button.click(); }")
    press(page, "Turn off", "#burst")

    assert page.evaluate("streams.map(stream => stream.active)") == [False]


def test_one_s_own_photos_and_name_come_back_after_examples(page, tmp_path):
    add_photos(page, write_photos(tmp_path, YELLOW, 2))
    type_name(page, "Rex")
    for example in ("Zorblet", "Quillpod"):
        press(page, example, "#examples")
        expect(page.get_by_label("Name", exact=True)).to_have_value(example)

    press(page, "Bring back")

    expect(page.locator("#tray img")).to_have_count(2)
    page.locator("#teach").dblclick()
    expect(page.locator("#progress")).to_contain_text("Taught Rex from 2 photos")
