"""The other tabs, in Chromium."""

import csv
import json
import shutil

from playwright.sync_api import expect

from benchmarks.client import Visitor
from fscil_demo import Recognizer
from fscil_demo.cli import main
from tests.browsing import add_photos, download, open_tab, press, teach, try_photos, verdict
from tests.helpers import CYAN, YELLOW, many_colours, run, write_class_folders, write_photos


def test_a_class_is_renamed_trimmed_added_to_removed_and_brought_back(page, tmp_path):
    files, status = write_photos(tmp_path, YELLOW, 4), page.locator("#class-status")
    teach(page, "Rex", files[:3])
    open_tab(page, "Classes")

    page.get_by_label("New name").fill("Max")
    page.keyboard.press("Enter")
    expect(status).to_contain_text("Renamed Rex to Max")
    press(page, "Remove a photo of Max")
    expect(page.locator("#classes")).to_contain_text("Max 2 photos")
    press(page, "Remove", "#classes")
    expect(page.locator("#classes")).to_contain_text("Nothing yet")
    press(page, "Undo", "#class-status")
    expect(status).to_contain_text("Undid")
    page.get_by_label("Find a class").fill("bl")
    expect(page.locator("#base-classes .tag")).to_have_text(["black", "blue"])
    page.get_by_label("Find a class").fill("")
    press(page, "Add photos")
    add_photos(page, files[3:])
    page.click("#teach")
    expect(page.locator("#progress")).to_contain_text("Taught Max from 1 photo")

    open_tab(page, "Classes")
    expect(page.locator("#classes")).to_contain_text("Max 3 photos")
    press(page, "Delete for good")
    press(page, "Delete its photos? Press again")
    expect(status).to_have_text("Deleted the class and its photos for good.")


def test_a_removed_class_s_photos_can_be_deleted_from_the_timeline(page, tmp_path):
    teach(page, "Rex", write_photos(tmp_path, YELLOW))
    open_tab(page, "Classes")
    press(page, "Remove", "#classes")
    expect(page.locator("#classes")).to_contain_text("Nothing yet")

    open_tab(page, "History")
    expect(page.locator(".timeline img")).to_have_count(6)
    press(page, "Delete for good", "#history")
    press(page, "Delete its photos? Press again")

    expect(page.locator(".timeline img")).to_have_count(0)


def test_the_timeline_goes_back_and_workspaces_are_separate(page, tmp_path):
    teach(page, "Rex", write_photos(tmp_path / "rex", YELLOW))
    teach(page, "Fido", write_photos(tmp_path / "fido", CYAN))
    open_tab(page, "History")
    expect(page.locator(".timeline li").first).to_contain_text("Then: 2 classes taught, base accuracy 100.0%")
    expect(page.locator(".timeline img")).to_have_count(6)

    press(page, "Go back to here")
    expect(page.locator("#figures")).to_contain_text("1taught")
    page.get_by_label("Name of a new workspace").fill("Garden")
    press(page, "Create")
    expect(page.locator("#figures")).to_contain_text("0taught in garden")
    page.reload()
    expect(page.locator("#figures")).to_contain_text("0taught in garden")
    open_tab(page, "History")
    press(page, "Delete this workspace")
    press(page, "Its photos too? Press again")
    expect(page.locator("#figures")).to_contain_text("1taught by you")


def test_an_export_answers_the_same_in_another_browser_and_in_python(visit, public, tmp_path):
    (server, folder), files = public, write_photos(tmp_path, YELLOW, 4)
    one, other = visit(server), visit(server)
    teach(one, "Exported Rex", files[:3])
    exported = shutil.copy(download(one, "Export my classes"), tmp_path / "rex.zip")
    (tmp_path / "cut.zip").write_bytes(exported.read_bytes()[:-99])

    open_tab(other, "History")
    other.locator("#import input[accept]").set_input_files(tmp_path / "cut.zip")
    expect(other.locator("#history-status")).to_contain_text("Cannot read cut.zip")
    other.locator("#import input[accept]").set_input_files(exported)
    expect(other.locator("#history-status")).to_contain_text("Imported")
    open_tab(other, "Teach")
    for page in (one, other):
        try_photos(page, files[3])
        verdict(page).to_have_text("Exported Rex")
    assert one.locator("#answer").inner_text() == other.locator("#answer").inner_text()
    assert Recognizer.load(exported).predict(files[3])[0].label == "Exported Rex"

    for page in (one, other):
        open_tab(page, "History")
        press(page, "Delete everything")
        press(page, "All workspaces? Press again")
        expect(page.locator("#history")).to_contain_text("Each thing you teach")
    assert b"Exported Rex" not in (folder / "history.sqlite").read_bytes()


def test_an_export_that_safari_unpacked_is_imported_and_is_not_taken_for_class_folders(page, tmp_path):
    teach(page, "Rex", write_photos(tmp_path / "rex", YELLOW))
    shutil.unpack_archive(download(page, "Export my classes"), tmp_path / "default", "zip")
    (tmp_path / "default" / ".DS_Store").write_text("junk")
    page.get_by_text("Teach many classes").click()
    page.locator("#many input[webkitdirectory]").set_input_files(tmp_path / "default")
    expect(page.locator("#progress")).to_contain_text("Open it with Import")

    open_tab(page, "History")
    page.locator("#import input[webkitdirectory]").set_input_files(tmp_path / "default")

    expect(page.locator("#figures")).to_contain_text("1taught in default 2")


def test_an_experiment_streams_serves_others_meanwhile_is_kept_and_can_be_cancelled(page, public, tmp_path):
    colours = {f"colour {number}": colour for number, colour in enumerate(many_colours(10))}
    folder, status = write_class_folders(tmp_path / "set", colours, photos=4), page.locator("#study-status")
    other = Visitor(public[0].url)
    uploaded = other.upload(folder / "colour 0" / "000.png")
    open_tab(page, "Experiments")
    page.locator("#study-upload input[accept]").set_input_files(shutil.make_archive(folder, "zip", folder))
    expect(status).to_contain_text("Read 10 classes")

    page.get_by_label("Seeds").fill("20")
    press(page, "Run")
    expect(page.locator("#study table")).to_be_visible()
    assert len(other.api("predict", uploaded)) == 1
    press(page, "Cancel")
    expect(status).to_contain_text("Cancelled")

    for label, value in (("Ways", "5"), ("Shots", "2"), ("Seeds", "5")):
        page.get_by_label(label).fill(value)
    page.get_by_label("Prompt tuning").uncheck()
    press(page, "Run")
    expect(status).to_contain_text("Done")
    expect(page.locator("#charts .js-plotly-plot")).to_have_count(4)
    page.reload()
    open_tab(page, "Experiments")
    expect(page.locator("#studies button")).to_have_text(["10 classes, 5-way 2-shot, no prompts"])
    page.locator("#studies button").click()
    study = json.loads(download(page, "Download JSON").read_text())
    assert list(study["results"]) == ["lrt-fast, no prompts", "means", "zero-shot", "bimc"]
    assert [sum(row) for row in study["confusion"]] == [2 * 5] * 10
    with download(page, "Download CSV").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 4 * 2 * 3

    open_tab(page, "History")
    press(page, "Delete everything")
    press(page, "All workspaces? Press again")
    expect(page.locator("#history-status")).to_contain_text("Deleted")
    open_tab(page, "Experiments")
    expect(page.locator("#study")).to_contain_text("Choose some classes")
    expect(page.locator("#charts .js-plotly-plot:visible")).to_have_count(0)


def test_the_walkthrough_runs_on_one_s_own_photos_and_leaves_the_workspace_alone(page, tmp_path):
    open_tab(page, "Walkthrough")
    page.get_by_text("Run it on another thing").click()
    page.get_by_label("Name of your thing").fill("lemon")
    page.locator("#tour-photos input").set_input_files(write_photos(tmp_path, YELLOW, 4))
    expect(page.locator("#tour-status")).to_contain_text("lemon")

    press(page, "6 Nothing forgotten")
    expect(page.locator("#slide .verdict")).to_contain_text("lemon")
    press(page, "Back")
    expect(page.locator("#slide .node")).to_have_text("lemon")
    press(page, "Start again")
    expect(page.locator("#slide h2")).to_contain_text("starts out")

    open_tab(page, "History")
    expect(page.locator("#history")).to_contain_text("Each thing you teach")


def test_the_owner_shares_a_workspace_with_the_command_line_but_not_with_a_tunnel(
    visit, local, tiny_model, tmp_path, monkeypatch
):
    (server, folder), files = local, write_photos(tmp_path, CYAN, 4)
    monkeypatch.setenv("FSCIL_HOME", str(folder))
    page = visit(server)

    run(main, "enroll", "from the shell", *files[:3], "--model", tiny_model)
    try_photos(page, files[3])

    verdict(page).to_have_text("from the shell")
    assert "Tried 003.png: from the shell" in run(main, "history").stdout
    tunnelled = visit(server, extra_http_headers={"X-Forwarded-For": "127.0.0.2"})
    expect(tunnelled.locator("#figures")).to_contain_text("0taught")
