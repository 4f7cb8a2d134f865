import json
import shutil

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fscil_demo import FscilError, Recognizer, limits
from fscil_demo.inputs.names import clean_name, name_key
from tests.helpers import BASE_COLOURS, CYAN, PINK, YELLOW, encoded, photo, photos, write_photos


def test_it_recognises_what_it_was_taught_and_what_it_knew(recognizer):
    recognizer.enroll_many({"Rex": photos(YELLOW), "Fido": photos(CYAN)})

    answers = recognizer.predict([photo(YELLOW, 9), photo(CYAN, 9), photo(BASE_COLOURS["red"], 99)])

    assert [answer.label for answer in answers] == ["Rex", "Fido", "red"]
    assert recognizer.classes == [*BASE_COLOURS, "Rex", "Fido"]
    assert recognizer.base_accuracy() == 1
    for answer in answers:
        assert set(answer.scores) == set(recognizer.classes)
        assert list(answer.scores.values()) == sorted(answer.scores.values(), reverse=True)
        assert sum(answer.scores.values()) == pytest.approx(1)


def test_paths_bytes_and_images_give_one_answer(recognizer, tmp_path):
    (path,) = write_photos(tmp_path, YELLOW, 1)

    answers = [recognizer.predict(source) for source in (path, str(path), [path.read_bytes()], iter([photo(YELLOW)]))]

    assert all(answer == answers[0] for answer in answers)
    assert recognizer.predict([]) == []


def test_a_known_name_gets_more_photos_and_keeps_its_spelling_and_description(recognizer):
    recognizer.enroll("Café Rex", photos(YELLOW, 2), "A yellow thing.")
    recognizer.enroll("  cafe\u0301   REX ", photos(YELLOW, 1, start=2))

    (taught,) = recognizer.taught
    assert (taught.name, len(taught.features), taught.description) == ("Café Rex", 3, "A yellow thing.")


def test_photos_added_to_a_base_class_extend_it_and_can_be_removed(recognizer):
    recognizer.enroll("RED", photos(YELLOW))

    assert recognizer.classes == list(BASE_COLOURS)
    assert [p.label for p in recognizer.predict([photo(YELLOW, 9), photo(BASE_COLOURS["red"], 99)])] == ["red", "red"]
    recognizer.remove("red")
    assert recognizer.classes == list(BASE_COLOURS)
    with pytest.raises(FscilError, match="base class"):
        recognizer.remove("red")


def test_removing_a_class_restores_the_earlier_answers_exactly(recognizer):
    recognizer.enroll("Fido", photos(CYAN))
    queries = [photo(colour, 9) for colour in (YELLOW, CYAN, PINK)]
    before = recognizer.predict(queries)

    recognizer.enroll("Rex", photos(YELLOW))
    assert recognizer.predict(queries) != before
    recognizer.remove("rex")

    assert recognizer.predict(queries) == before


def test_a_corrected_photo_gets_its_latest_name(recognizer):
    mistaken = photo(YELLOW, 0)
    recognizer.enroll("Fido", photos(CYAN))
    recognizer.enroll("Rex", photos(YELLOW))

    recognizer.enroll("Fido", [mistaken])
    recognizer.enroll("Rex", [photo(YELLOW, 7)])

    assert recognizer.predict(mistaken)[0].label == "Fido"


def test_a_class_s_prompt_stays_fixed_while_others_change(recognizer):
    recognizer.enroll("Rex", photos(YELLOW))
    prompt = recognizer.taught[0].learned["prompt"].clone()

    recognizer.enroll("Fido", photos(CYAN))

    assert torch.equal(recognizer.taught[0].learned["prompt"], prompt)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_it_learns_inside_a_caller_s_no_grad_block(recognizer, mode):
    with mode():
        recognizer.enroll("Rex", photos(YELLOW))

    assert recognizer.taught[0].learned["shift"].norm() > 0


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ({"  \u200b": photos(YELLOW)}, "name is empty"),
        ({None: photos(YELLOW)}, "must be text"),
        ({"x" * 201: photos(YELLOW)}, "201 characters"),
        ({"Rex": photos(YELLOW), "Fido": [photo(CYAN), b"junk"]}, "photo 2: it is not a photo"),
        ({"Rex": ["nowhere.jpg"]}, "nowhere.jpg: No such file"),
        ({"Rex": [42]}, "not int"),
        ({"Rex": photos(YELLOW), "red": []}, "already known"),
        ({"Rex": [encoded(photo(YELLOW))] * 501}, "501 photos"),
        (["Rex"], "as a dict"),
    ],
)
def test_bad_input_changes_nothing(recognizer, classes, message):
    with pytest.raises(FscilError, match=message):
        recognizer.enroll_many(classes)

    assert recognizer.taught == ()


def test_the_number_of_classes_is_limited(recognizer, monkeypatch):
    monkeypatch.setattr(limits, "TAUGHT_CLASSES", 1)
    recognizer.enroll("one")

    with pytest.raises(FscilError, match="At most 1 "):
        recognizer.enroll("two")


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.text(max_size=40))
def test_cleaning_a_name_is_stable_and_leaves_storable_text(text):
    name = clean_name(f"a{text}")

    assert clean_name(name) == name
    assert name_key(clean_name(f"  A{text}\n")) == name_key(name)
    assert name.encode().decode() == name


def edit_manifest(folder, **changes):
    (folder / "model.json").write_text(json.dumps(json.loads((folder / "model.json").read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.json").unlink(), "No base model"),
        (lambda folder: (folder / "model.json").write_text("{"), "model.json in .* is damaged"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "safetensors in .* is damaged"),
        (lambda folder: edit_manifest(folder, format_version=2), "format version 2.*Upgrade"),
        (lambda folder: edit_manifest(folder, method="magic"), "needs the method 'magic'"),
        (lambda folder: edit_manifest(folder, settings={}), "lacks what lrt-fast needs"),
        (lambda folder: edit_manifest(folder, classes=["a", "b"]), "lacks what lrt-fast needs"),
    ],
)
def test_a_damaged_or_newer_base_model_is_refused(tiny_model, tmp_path, damage, message):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    damage(folder)

    with pytest.raises(FscilError, match=message):
        Recognizer.load(folder)
