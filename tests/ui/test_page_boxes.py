"""Boxes on the page and through the API, on the pretrained encoders."""

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect

from benchmarks.serving import APP, PUBLIC, chromium, serving
from fscil_demo.inputs.boxes import WHOLE, Box
from fscil_demo.paths import EXAMPLE_SCENE
from fscil_demo.storage.history import History
from tests.browsing import add_photos, open_tab, press, teach, try_photos, type_name, verdict
from tests.helpers import IN_THE_SCENE, drawn

pytestmark = pytest.mark.weights


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boxes")
    with serving(APP, PUBLIC | {"FSCIL_HOME": str(folder)}) as server:
        yield server, folder


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Its webcam shows the drawn scene."""
    video = tmp_path_factory.mktemp("webcam") / "scene.mjpeg"
    Image.open(EXAMPLE_SCENE).resize((640, 400)).save(video, "JPEG", quality=92)
    fakes = ("device-for-media-stream", "ui-for-media-stream")
    with chromium(*(f"--use-fake-{fake}" for fake in fakes), f"--use-file-for-fake-video-capture={video}") as started:
        yield started


def on_screen(picture, x, y):
    picture.scroll_into_view_if_needed()
    frame = picture.bounding_box()
    return frame["x"] + x * frame["width"], frame["y"] + y * frame["height"]


def shown(box, picture):
    inner, frame = box.bounding_box(), picture.bounding_box()
    left, top = (inner["x"] - frame["x"]) / frame["width"], (inner["y"] - frame["y"]) / frame["height"]
    return Box(left, top, left + inner["width"] / frame["width"], top + inner["height"] / frame["height"])


def drag(page, picture, start, end):
    page.mouse.move(*on_screen(picture, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(picture, *end), steps=4)
    page.mouse.up()


def stored_boxes(folder, name):
    history = History(folder / "history.sqlite")
    ((workspace,),) = history.rows("select distinct workspace from versions where name = ?", name)
    return next(one.boxes for one in history.classes(workspace) if one.name == name)


def test_the_form_shows_each_box_and_teach_uses_them_as_they_were_last_changed(page, public):
    add_photos(page, drawn("Zorblet"))
    pictures, boxes = page.locator("#tray img"), page.locator("#tray .box")
    assert all(0.15 < shown(boxes.nth(n), pictures.nth(n)).area < 0.7 for n in range(3))

    type_name(page, "dragged")
    press(page, "Whole photo", "#tray")
    expect(page.locator("#tray .whole")).to_have_count(1)
    found = {1: shown(boxes.nth(1), pictures.nth(1))}
    boxes.nth(1).focus()
    for _ in range(3):
        page.keyboard.press("Shift+ArrowLeft")
    page.wait_for_timeout(1500)
    found[2] = shown(boxes.nth(2), pictures.nth(2))
    drag(page, pictures.nth(2), found[2][:2], (0.05, 0.1))
    page.click("#teach")

    expect(page.locator("#progress .success")).to_be_visible()
    whole, narrowed, widened = stored_boxes(public[1], "dragged")
    assert whole == WHOLE
    assert narrowed == pytest.approx(found[1]._replace(right=found[1].right - 0.06), abs=0.02)
    assert widened == pytest.approx((0.05, 0.1, *found[2][2:]), abs=0.03)


def test_a_finger_moves_a_box_on_a_phone(visit, public):
    page = visit(public[0], viewport={"width": 375, "height": 700}, has_touch=True, is_mobile=True)
    add_photos(page, drawn("Zorblet")[:1])
    picture, touch = page.locator("#tray img"), page.context.new_cdp_session(page)
    x, y = on_screen(picture, 0.5, 0.5)
    before = shown(page.locator("#tray .box"), picture)

    for kind, shift in (("touchStart", 0), ("touchMove", 30), ("touchMove", 90)):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - shift}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    type_name(page, "touched")
    page.click("#teach")

    expect(page.locator("#progress .success")).to_be_visible()
    (moved,) = stored_boxes(public[1], "touched")
    assert moved == pytest.approx((before.left, 0, before.right, before.bottom - before.top), abs=0.03)


def test_a_scene_gets_boxes_a_heat_map_and_a_correction_of_one_box_and_so_does_the_webcam(page):
    name = "<i>Z</i> ${1}"
    teach(page, name, drawn("Zorblet"))
    teach(page, "Quillpod", drawn("Quillpod"))
    press(page, "Then find them in a scene")
    picture, boxes = page.locator("#answer .preview img"), page.locator("#answer .box")
    expect(boxes).to_have_count(2)
    assert shown(boxes.filter(has_text=name), picture).iou(IN_THE_SCENE["Zorblet"]) > 0.5

    press(page, name, "#answer .things")
    verdict(page).to_have_text(name)
    press(page, "Why?")
    expect(page.locator("#why .heat")).to_be_visible()

    missed = IN_THE_SCENE["Tumblewick"]
    drag(page, picture, missed[:2], missed[2:])
    verdict(page).to_have_text("None of these")
    page.get_by_placeholder("Its real name").fill("Tumblewick")
    press(page, "Correct it")
    verdict(page).to_have_text("Tumblewick")
    expect(boxes).to_have_count(3)

    press(page, "Live webcam")
    live = page.locator("#live .box")
    expect(live).to_have_count(3)
    assert shown(live.filter(has_text=name), page.locator("#live video")).iou(IN_THE_SCENE["Zorblet"]) > 0.4
    press(page, "Turn off", "#live")
    expect(live).to_have_count(0)


def test_many_answers_that_a_change_has_outdated_say_so_until_they_are_asked_again(page):
    teach(page, "Zorblet", drawn("Zorblet"))
    try_photos(page, drawn("Quillpod") * 3)
    expect(page.locator("#answer table")).to_contain_text("none of these")

    teach(page, "Quillpod", drawn("Quillpod"))
    expect(page.locator("#answer .warning")).to_contain_text("before the last change")
    press(page, "Ask again")

    expect(page.locator("#answer td", has_text="Quillpod (")).to_have_count(9)
    expect(page.locator("#answer .warning")).to_have_count(0)


def test_the_walkthrough_ends_by_finding_things_in_a_scene(page):
    open_tab(page, "Walkthrough")
    press(page, "7 In a scene")

    expect(page.locator("#slide h2")).to_have_text("It finds them all in a scene")
    expect(page.locator("#slide .box")).to_have_count(3)


def test_the_api_takes_boxes_and_gives_detections(public):
    client, scene = Client(public[0].url, verbose=False, analytics_enabled=False), [handle_file(EXAMPLE_SCENE)]
    with pytest.raises(AppError, match="is empty"):
        client.predict("Zorblet", scene, boxes=[[0.5, 0.5, 0.5, 0.9]], api_name="/enroll")
    assert "Zorblet" not in client.predict(api_name="/classes")

    for name, box in IN_THE_SCENE.items():
        client.predict(name, scene, boxes=[box], api_name="/enroll")

    (found,), (answer,) = (client.predict(scene, api_name=name) for name in ("/detect", "/predict"))
    client.close()
    assert (found["file"], sorted(one["label"] for one in found["detections"])) == ("scene.jpg", list(IN_THE_SCENE))
    assert all(Box(*one["box"]).iou(IN_THE_SCENE[one["label"]]) > 0.5 for one in (*found["detections"], answer))
