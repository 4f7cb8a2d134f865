"""Finding things in scenes, on the pretrained encoders. No judge was fitted on any of these pictures."""

import json
import random
import sqlite3
from dataclasses import replace

import pytest
from PIL import Image, ImageDraw, ImageOps

from fscil_demo import FscilError, Recognizer
from fscil_demo.cli import main
from fscil_demo.inputs.boxes import WHOLE, Box
from fscil_demo.inputs.photos import load_scene
from fscil_demo.paths import EXAMPLE_SCENE, EXAMPLES
from fscil_demo.recognition.live import LiveView
from fscil_demo.storage.history import History
from fscil_demo.storage.workspace import Workspace
from fscil_demo.storage.workspace_list import WorkspaceList
from scripts import draw_examples
from tests.helpers import IN_THE_SCENE, drawn, photo_files, run

pytestmark = pytest.mark.weights


@pytest.fixture(scope="module")
def method():
    return Recognizer.load().method


@pytest.fixture(scope="module")
def taught(method):
    recognizer = Recognizer(method)
    recognizer.enroll_many({name: drawn(name) for name in IN_THE_SCENE})
    return recognizer


def assert_all_found(detections, names=IN_THE_SCENE):
    assert sorted(one.label for one in detections) == sorted(names)
    assert all(one.box.iou(IN_THE_SCENE[one.label]) > 0.5 for one in detections)


def with_thing(room, thing, left, seed=0):
    layer = Image.new("RGBA", (900, 900))
    thing(layer, random.Random(seed))
    layer, photo = layer.rotate(8 * seed - 8).resize((300, 300)), room.copy()
    photo.paste(layer, (left, 200), layer)
    return photo


@pytest.fixture(scope="module")
def kitchen():
    room, rng = Image.new("RGB", (800, 560), "#e4dccb"), random.Random(1)
    draw = ImageDraw.Draw(room)
    draw.rectangle([0, 420, 800, 560], "#8a6a48")
    for left in range(20, 780, 95):
        draw.rectangle([left, 30, left + 80, 150], tuple(rng.randint(60, 220) for _ in "RGB"), "black", 3)
    return room


def test_each_thing_in_a_scene_is_found_with_its_box_and_the_surest_is_the_answer(taught):
    (detections,), (answer,) = taught.detect(EXAMPLE_SCENE), taught.predict(EXAMPLE_SCENE)

    assert_all_found(detections)
    assert [one.confidence for one in detections] == sorted((one.confidence for one in detections), reverse=True)
    assert answer.box.iou(IN_THE_SCENE[answer.label]) > 0.5
    assert sum(answer.scores.values()) == pytest.approx(1)


def test_a_thing_that_was_not_taught_or_was_removed_is_not_found(taught):
    assert_all_found(taught.without("Quillpod").detect(EXAMPLE_SCENE)[0], ["Zorblet", "Tumblewick"])
    assert Recognizer(taught.method).detect([EXAMPLE_SCENE]) == [[]]


def test_boxes_are_in_shares_of_the_upright_photo(taught, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.open(EXAMPLE_SCENE).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "sideways.jpg", exif=exif)

    assert_all_found(taught.detect(tmp_path / "sideways.jpg")[0])


def test_it_learns_the_thing_and_not_the_room(method, kitchen):
    recognizer, places = Recognizer(method), (60, 260, 440)
    recognizer.enroll("my toy", [with_thing(kitchen, draw_examples.zorblet, x, n) for n, x in enumerate(places)])

    others = [kitchen, with_thing(kitchen, draw_examples.tumblewick, 260)]
    for box, left in zip(recognizer.taught[0].boxes, places, strict=True):
        assert box.iou(Box((left + 70) / 800, 250 / 560, (left + 230) / 800, 460 / 560)) > 0.45
    assert recognizer.predict(EXAMPLES / "Zorblet" / "zorblet-5.jpg")[0].label == "my toy"
    assert "my toy" not in [answer.label for answer in recognizer.predict(others)]
    assert recognizer.detect(others) == [[], []]


def test_given_boxes_teach_several_things_from_one_photo(method):
    recognizer = Recognizer(method)
    for name, box in IN_THE_SCENE.items():
        recognizer.enroll(name, [EXAMPLE_SCENE], boxes=[box])

    assert [recognizer.predict(drawn(name)[0])[0].label for name in IN_THE_SCENE] == list(IN_THE_SCENE)


def test_one_given_box_shows_which_thing_is_meant_in_the_other_photos(method):
    mirrored, box = ImageOps.mirror(Image.open(EXAMPLE_SCENE)), IN_THE_SCENE["Quillpod"]
    recognizer = Recognizer(method)

    recognizer.enroll("Quillpod", [mirrored, EXAMPLE_SCENE], boxes=[None, box])

    assert recognizer.taught[0].boxes[0].iou(box._replace(left=1 - box.right, right=1 - box.left)) > 0.45


def test_a_bad_box_changes_nothing(taught):
    before = taught.taught

    with pytest.raises(FscilError, match="outside the photo"):
        taught.enroll_many({"a": drawn("Zorblet"), "b": drawn("Zorblet")}, boxes={"b": [None, (0, 0, 2, 1), None]})

    assert taught.taught is before


def test_a_base_class_that_was_given_photos_of_one_thing_still_knows_the_others(method, real_data):
    butterflies, recognizer = photo_files(real_data / "photos" / "everyday" / "butterfly")[:4], Recognizer(method)
    before = [answer.label for answer in recognizer.predict(butterflies)]

    recognizer.enroll("butterfly", drawn("Zorblet"))

    assert [answer.label for answer in recognizer.predict(butterflies)] == before
    assert before.count("butterfly") > 1


def test_a_box_among_many_photos_gets_a_view(method):
    recognizer, thumbnails = Recognizer(method), [Image.new("RGB", (9, 9))] * 13

    recognizer.enroll(
        "Quillpod",
        [*thumbnails[1:], EXAMPLE_SCENE, *thumbnails],
        boxes=[None] * 12 + [IN_THE_SCENE["Quillpod"]] + [None] * 13,
    )

    assert recognizer.taught[0].views["photo"].tolist() == [12]


def test_textures_use_the_whole_photo(method):
    def stripes(width, angle):
        image = Image.new("RGB", (900, 900), "white")
        for left in range(0, 900, 2 * width):
            image.paste("navy", (left, 0, left + width, 900))
        return image.rotate(angle).crop((250, 250, 650, 650))

    recognizer = Recognizer(method)
    recognizer.enroll("stripes", [stripes(12, 0), stripes(18, 30), stripes(15, 80)])

    (answer,), ((detection,),) = recognizer.predict(stripes(14, 50)), recognizer.detect(stripes(14, 50))
    assert recognizer.taught[0].boxes == (WHOLE,) * 3
    assert (answer.label, answer.box, detection.box) == ("stripes", None, WHOLE)


def test_two_states_of_one_scene_are_told_apart_though_a_thing_stands_in_both(method, kitchen):
    def view(is_open, seed):
        room = with_thing(kitchen, draw_examples.quillpod, 40)
        draw = ImageDraw.Draw(room)
        draw.rectangle([470, 170, 740, 420], "#151515" if is_open else "#f5f5f0", "#5a3d22", 12)
        if not is_open:
            draw.ellipse([690, 285, 715, 310], "#b08d2a")
        return ImageOps.fit(room, room.size, bleed=0.003 * seed)

    recognizer, states = Recognizer(method), {"door open": True, "door closed": False}
    recognizer.enroll_many({name: [view(state, seed) for seed in range(3)] for name, state in states.items()})

    tried = [view(state, 6) for state in states.values()]
    assert [answer.label for answer in recognizer.predict(tried)] == list(states)
    assert [[one.label for one in each] for each in recognizer.detect(tried)] == [[name] for name in states]


def test_things_are_still_found_among_2000_classes(taught):
    zorblet = taught.find("Zorblet")

    def stranger(number):
        views = {name: t.roll(1 + number % 380, -1) if t.shape[-1] == 384 else t for name, t in zorblet.views.items()}
        return replace(zorblet, name=f"class {number}", views=views)

    crowd = Recognizer(taught.method, [*map(stranger, range(1997)), *taught.taught])

    assert_all_found(crowd.detect(EXAMPLE_SCENE)[0])


def test_live_boxes_follow_a_thing_that_crosses_the_room(taught, kitchen):
    view = LiveView()
    for left in range(40, 440, 50):
        now = view.next(taught, with_thing(kitchen, draw_examples.zorblet, left))

        assert [one.label for one in now.detections] == [now.prediction.label] == ["Zorblet"]
        assert abs(400 * (now.detections[0].box.left + now.detections[0].box.right) - (left + 150)) < 50
    assert [view.next(taught, kitchen) for _ in range(3)][-1].detections == []


@pytest.fixture
def workspace(method, tmp_path):
    workspace = Workspace(method, WorkspaceList(History(tmp_path / "history.sqlite")))
    workspace.enroll("Zorblet", drawn("Zorblet"))
    workspace.enroll("Quillpod", [EXAMPLE_SCENE], boxes=[IN_THE_SCENE["Quillpod"]])
    return workspace


def test_a_reopened_history_and_an_export_find_the_same(workspace, tmp_path):
    before = workspace.recognizer().detect(EXAMPLE_SCENE)
    workspace.export().write(tmp_path / "toys.zip")

    assert Workspace(workspace.method, workspace.workspaces).recognizer().detect(EXAMPLE_SCENE) == before
    assert Recognizer.load(tmp_path / "toys.zip").detect(EXAMPLE_SCENE) == before


def test_a_class_is_learned_again_from_its_stored_photo_and_box_and_its_patches_count_as_stored(workspace):
    whole = workspace.workspaces.stored_bytes()
    with sqlite3.connect(workspace.history.path) as file:
        file.execute("delete from learned")
    file.close()

    assert whole - workspace.workspaces.stored_bytes() > (3 + 1) * 64 * 384
    again = Workspace(workspace.method, workspace.workspaces).recognizer()
    assert again.find("Quillpod").boxes == (IN_THE_SCENE["Quillpod"],)
    assert_all_found(again.detect(EXAMPLE_SCENE)[0], ["Zorblet", "Quillpod"])


def test_correcting_one_box_leaves_the_photo_s_other_things_alone(workspace):
    (shot,) = workspace.recognizer().shots_for("x", [EXAMPLE_SCENE], [IN_THE_SCENE["Tumblewick"]])

    workspace.enroll("room", [EXAMPLE_SCENE], boxes=[WHOLE])
    workspace.correct(shot, "Wrong")
    workspace.correct(shot, "Tumblewick")

    assert list(workspace.state().classes) == ["zorblet", "quillpod", "room", "tumblewick"]
    workspace.retire("room")
    assert_all_found(workspace.recognizer().detect(EXAMPLE_SCENE)[0])


def test_the_command_line_takes_boxes_and_prints_and_draws_what_it_finds(home, tmp_path):
    box = ",".join(map(str, IN_THE_SCENE["Quillpod"]))
    run(main, "enroll", "Quillpod", EXAMPLE_SCENE, drawn("Quillpod")[0], "--box", box, "--box", "auto")
    refused = run(main, "enroll", "Zorblet", *drawn("Zorblet"), "--box", box)

    printed = run(main, "detect", EXAMPLE_SCENE, EXAMPLE_SCENE, "--json", "--draw", tmp_path / "out").stdout

    assert "boxes number 1 and the photos 3" in refused.stderr
    (thing,) = json.loads(printed.splitlines()[0])["detections"]
    assert (thing["label"], Box(*thing["box"]).iou(IN_THE_SCENE["Quillpod"]) > 0.5) == ("Quillpod", True)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["scene-2.jpg", "scene.jpg"]
    picture, (left, top, _, bottom) = Image.open(tmp_path / "out" / "scene.jpg"), thing["box"]
    edge = picture.getpixel((int(left * picture.width) + 2, int((top + bottom) / 2 * picture.height)))
    assert edge == pytest.approx((230, 97, 0), abs=60)


def test_an_annotated_collection_gives_its_boxes(home, tmp_path):
    (tmp_path / "set").mkdir()
    Image.open(EXAMPLE_SCENE).save(tmp_path / "set" / "room.jpg")
    rows = [f"room.jpg,{name},{','.join(map(str, box))}" for name, box in IN_THE_SCENE.items()]
    (tmp_path / "set" / "labels.csv").write_text("\n".join(["filename,class,xmin,ymin,xmax,ymax", *rows]))

    run(main, "enroll-many", tmp_path / "set")

    assert {one.name: one.boxes[0] for one in History().classes("default")} == IN_THE_SCENE


def test_real_objects_are_found_at_a_ninth_of_a_scene_and_other_photos_are_left_alone(method, real_data):
    subjects = {folder.name: photo_files(folder) for folder in sorted((real_data / "photos" / "subjects").iterdir())}
    everyday = photo_files(real_data / "photos" / "everyday")[::19]
    recognizer, right = Recognizer(method), 0
    recognizer.enroll_many({name: files[:3] for name, files in subjects.items()})

    for (name, files), backdrop in zip(subjects.items(), everyday, strict=True):
        scene = load_scene(backdrop).resize((1200, 900))
        scene.paste(load_scene(files[3]).resize((346, 346)), (780, 480))
        (answer,) = recognizer.predict(scene)
        right += answer.label == name and answer.box is not None and answer.box.left > 0.6 and answer.box.top > 0.48

    assert right >= 11
    assert not {answer.label for answer in recognizer.predict(everyday)} & subjects.keys()
