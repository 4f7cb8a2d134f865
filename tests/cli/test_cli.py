import json
import os
import shutil
import subprocess
import sys

import pytest

from fscil_demo.cli import main
from fscil_demo.storage.history import History
from tests.helpers import BASE_COLOURS, CYAN, YELLOW, run, write_class_folders, write_photos


@pytest.fixture
def fscil(tiny_model, home):
    def call(command, *arguments):
        return run(
            main, command, *arguments, *([] if command in ("history", "workspaces") else ["--model", tiny_model])
        )

    return call


@pytest.fixture
def files(tmp_path):
    return write_photos(tmp_path / "rex", YELLOW, 4)


def test_the_whole_loop(fscil, files):
    assert fscil("enroll", "Rex", *files[:3]).stdout == "Taught Rex from 3 photos; base accuracy 100.0%\n"
    assert fscil("predict", files[3]).stdout.startswith(f"{files[3]}: Rex (")
    assert fscil("classes").stdout.splitlines() == [*BASE_COLOURS, "Rex\ttaught from 3 photos"]
    assert fscil("classes", "--workspace", "other").stdout.splitlines() == list(BASE_COLOURS)
    assert [line.split()[2] for line in fscil("history").stdout.splitlines()] == ["Taught", "Tried"]
    assert fscil("remove", "rex").stdout == "Removed Rex\n"
    assert "rex" not in fscil("history").stdout.lower()
    assert json.loads(fscil("history", "--json").stdout.splitlines()[0])["base_accuracy"] == 1


def test_rename_undo_and_a_removal_that_can_be_undone(fscil, files):
    fscil("enroll", "Rex", *files[:3])
    assert fscil("rename", "rex", "Max").stdout == "Renamed Rex to Max\n"
    fscil("remove", "Max", "--keep-photos")
    fscil("undo")
    assert ": Max (" in fscil("predict", files[3]).stdout
    fscil("remove", "Max")
    assert "Deleted photos are gone" in fscil("undo").stderr


def test_an_import_becomes_the_current_workspace_and_overwrites_nothing(fscil, files, tmp_path):
    fscil("enroll", "Rex", *files[:3])
    before = fscil("predict", files[3], "--json").stdout
    fscil("export", tmp_path / "mine.zip")
    fscil("enroll", "later")

    assert fscil("import", tmp_path / "mine.zip").stdout == 'Imported 1 class into the workspace "default 2"\n'

    assert fscil("predict", files[3], "--json").stdout == before
    assert "has classes already" in fscil("import", tmp_path / "mine.zip", "--workspace", "default").stderr
    assert "no workspace" in fscil("export", tmp_path / "mine.zip", "--workspace", "defualt").stderr
    assert "No base model" in run(main, "predict", files[3], "--model", tmp_path / "mine.zip").stderr
    assert "not an export" in fscil("export", files[0]).stderr
    assert fscil("workspaces", "Default").stdout.splitlines() == ["default", "default 2"]
    assert "later" in fscil("classes").stdout


def test_class_folders_are_taught_in_one_step_or_not_at_all(fscil, tmp_path):
    folder = write_class_folders(tmp_path / "pets", {"Rex": YELLOW, "my_cat": CYAN}, photos=3)
    (folder / "Rex" / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    assert "Rex/cut.jpg" in fscil("enroll-many", folder).stderr
    assert History().events("default") == []
    (folder / "Rex" / "cut.jpg").unlink()

    assert fscil("enroll-many", shutil.make_archive(folder, "zip", tmp_path, "pets")).stdout.startswith(
        "Taught 2 classes from 6"
    )
    assert "my cat\ttaught from 3 photos" in fscil("classes").stdout


def test_a_collection_s_result_names_its_classes_its_skips_and_the_other_choice(fscil, tmp_path):
    folder = write_class_folders(tmp_path / "shop", {"fruit/lemon": YELLOW, "fruit/lime": CYAN, "tea": CYAN}, photos=2)
    (folder / "notes.txt").touch()

    shown, taught = fscil("enroll-many", folder, "--dry-run"), fscil("enroll-many", folder, "--level", 2)

    assert shown.stdout == "Read 2 classes from the folders' names: fruit (4) and tea (2).\n"
    assert "Skipped notes.txt: not a photo." in shown.stderr
    assert "--level 2: 3 classes (lemon, lime and tea)" in shown.stderr
    assert "lemon (2), lime (2) and tea (2)" in taught.stdout
    assert len(History().events("default")) == 1


def test_a_folder_has_the_same_photos_for_every_command(fscil, tmp_path):
    write_class_folders(tmp_path / "set", {"Rex": YELLOW, "Rex/more": YELLOW, "Tom": CYAN}, photos=3)

    assert "Rex (6)" in fscil("enroll-many", tmp_path / "set", "--dry-run").stdout
    assert "from 6 photos" in fscil("enroll", "Rex", tmp_path / "set" / "Rex").stdout
    assert len(fscil("predict", tmp_path / "set" / "Rex").stdout.splitlines()) == 6


def test_a_file_s_name_cannot_steer_the_terminal_or_start_a_line(fscil, files):
    good, bad = files[0].rename(files[0].with_name("a\x1b[2J\nb.png")), files[0].with_name("c\x1b]0;x\x07\n.png")
    bad.write_text("junk")

    for text in (fscil("predict", good).stdout, fscil("predict", bad).stderr, fscil("history").stdout):
        assert text.removesuffix("\n").isprintable()
        assert ".png" in text


def test_json_has_a_line_for_each_photo_of_a_folder(fscil, files):
    fscil("enroll", "Rex", files[0].parent)

    lines = [json.loads(line) for line in fscil("predict", files[0].parent, "--json").stdout.splitlines()]

    assert [(line["file"], line["label"]) for line in lines] == [(str(file), "Rex") for file in files]
    assert set(lines[0]["scores"]) == {*BASE_COLOURS, "Rex"}


def test_a_description_from_wikipedia_is_stored_with_its_credit(fscil):
    assert "CC BY-SA" in fscil("enroll", "Zorb", "--wikipedia", "Zorblets").stdout

    (stored,) = History().classes("default")
    assert stored.description.startswith("A zorblet is")
    assert stored.source == "https://en.wikipedia.org/wiki/Zorblet"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["enroll", " ", "{photo}"], "name is empty"),
        (["enroll", "Rex", "{photo}", "missing.jpg"], "missing.jpg"),
        (["enroll", "{photo}", "{photo}"], "name comes first"),
        (["enroll", os.curdir], "name comes first"),
        (["enroll", "Rex", "A description. " * 30], "Give the path of a photo"),
        (["enroll", "red", "--description", "A colour."], "already known"),
        (["enroll", "Rex", "{photo}", "--wikipedia", "Hang up"], "Cannot reach Wikipedia"),
        (["enroll", "Rex", "--wikipedia", "A", "--description", "B"], "not both"),
        (["predict", "{photo}", __file__], "test_cli.py: it is not a photo"),
        (["predict", "{photo}", "--workspace", "defualt"], 'no workspace "defualt". The workspaces are: default'),
        (["remove", "Rex"], 'No class is named "Rex"'),
        (["classes", "--workspace", ""], "workspace name is empty"),
    ],
)
def test_bad_input_gets_a_message_and_changes_nothing(fscil, files, arguments, message):
    result = fscil(*(argument.format(photo=files[0]) for argument in arguments))

    assert result.exit_code != 0
    assert message in result.stderr
    assert History().events("default") == []


@pytest.mark.parametrize("command", ["--help", "history", "classes"])
def test_quick_commands_do_not_import_torch(home, command):
    script = f"import sys; sys.modules['torch'] = None; from fscil_demo.cli import main; main(['{command}'])"

    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert (result.returncode, result.stderr) == (0, "")


def test_weights_that_cannot_be_downloaded_get_a_message(home, files, tmp_path):
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", "from fscil_demo.cli import main; main()", "enroll", "Rex", files[0]]

    result = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert result.returncode == 1
    assert "Cannot download the pretrained weights" in result.stderr
    assert "Traceback" not in result.stderr
    assert History().events("default") == []


def test_names_that_windows_s_code_page_lacks_are_taught_and_printed_as_escapes(tiny_model, home, tmp_path):
    (photo,) = write_photos(tmp_path / "写真", YELLOW, 1)
    script = """if True:
        import sys
        from fscil_demo.cli import main
        model, photo, export = sys.argv[1:]
        for words in (["enroll", "Café 猫", photo], ["predict", photo], ["classes"], ["export", export]):
            main([*words, "--model", model], standalone_mode=False)
        main(["history"])"""
    command = [sys.executable, "-c", script, tiny_model, photo, tmp_path / "猫.zip"]

    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, encoding="cp1252")

    assert output.count("Café \\u732b") == 5  # enroll, predict, classes, and two lines of history
    assert History().classes("default")[0].name == "Café 猫"
