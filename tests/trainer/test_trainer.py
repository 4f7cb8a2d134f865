import json
import shutil
from dataclasses import asdict

import numpy as np
import pytest
import torch

from fscil_demo import FscilError, Recognizer
from fscil_demo.inputs.files import File
from fscil_demo.model.encoders.towers import ImageTower, load_towers
from fscil_demo.model.loading import method_class
from fscil_demo.model.lrt_fast.parts import PARTS
from fscil_demo.model.lrt_fast.settings import Settings
from fscil_demo.model.method import Method
from fscil_demo.model.registry import METHODS
from tests.helpers import (
    BASE_COLOURS,
    YELLOW,
    many_colours,
    photo,
    photos,
    read_class_folders,
    run,
    with_settings,
    write_class_folders,
    write_photos,
)
from trainer.cli import main
from trainer.data.classes import read_descriptions
from trainer.data.features import FeatureCache
from trainer.data.statistics import gather
from trainer.recipe import Recipe, recipe_of


@pytest.fixture
def data(base_folders, tmp_path):
    return shutil.copytree(base_folders, tmp_path / "data")


@pytest.fixture
def train(tiny_options, tmp_path):
    return lambda data, *options: run(main, "train", data, "--out", tmp_path / "out", *tiny_options, *options)


@pytest.mark.parametrize("name", METHODS)
def test_each_registered_method_has_a_class_and_a_recipe(name):
    assert issubclass(method_class(name), Method)
    assert isinstance(recipe_of(name), Recipe)


@pytest.mark.parametrize("name", ["lrt-fast", "means", "bimc"])
def test_a_trained_model_loads_and_learns(train, data, tmp_path, name):
    assert train(data, "--method", name).exit_code == 0

    method = Recognizer.load(tmp_path / "out").method
    # BiMC leans on the texts, which are noise here.
    recognizer = Recognizer(with_settings(method, alpha=1.0, beta=0.0) if name == "bimc" else method)
    recognizer.enroll("Rex", photos(YELLOW))

    assert recognizer.classes == [*BASE_COLOURS, "Rex"]
    assert [p.label for p in recognizer.predict([photo(YELLOW, 9), photo(BASE_COLOURS["blue"], 99)])] == ["Rex", "blue"]


def test_zero_shot_ignores_photos_and_means_cannot_do_without(train, data, tmp_path):
    train(data, "--method", "zero-shot")
    shown, told = Recognizer.load(tmp_path / "out"), Recognizer.load(tmp_path / "out")
    shown.enroll("Rex", photos(YELLOW))
    told.enroll("Rex")
    assert shown.predict(photo(YELLOW)) == told.predict(photo(YELLOW))

    shutil.rmtree(tmp_path / "out")
    train(data, "--method", "means")
    with pytest.raises(FscilError, match="words alone"):
        Recognizer.load(tmp_path / "out").enroll("Rex")


def test_statistics_match_numpy_and_leave_the_probes_out(base_folders, tiny_names):
    classes, cache = read_class_folders(base_folders), FeatureCache(load_towers(tiny_names))
    cache.fill([file for files in classes.values() for file in files])

    statistics = gather(classes, cache, seed=0)

    training = []
    for files, probes in zip(classes.values(), statistics.probes, strict=True):
        training.append(np.array([row for row in cache.read(files).tolist() if row not in probes.tolist()]))
    assert [len(rows) for rows in training] == [12] * 5
    assert np.allclose(statistics.means, [rows.mean(0) for rows in training], atol=1e-6)
    assert np.allclose(statistics.covariance(), np.mean([np.cov(rows.T) for rows in training], axis=0), atol=1e-6)
    assert np.allclose(statistics.total_covariance(), np.cov(np.concatenate(training).T), atol=1e-6)


def test_a_stopped_run_resumes_where_it_was(tiny_names, tmp_path, monkeypatch):
    files, embedded = [File.on_disk(path) for path in write_photos(tmp_path, (9, 99, 199), 40)], []
    cache, call = FeatureCache(load_towers(tiny_names)[:1]), ImageTower.__call__

    def stop_once(tower, pixels):
        embedded.append(len(pixels))
        if len(embedded) == 2:
            raise KeyboardInterrupt
        return call(tower, pixels)

    monkeypatch.setattr(ImageTower, "__call__", stop_once)
    with pytest.raises(KeyboardInterrupt):
        cache.fill(files)
    cache.fill(files)

    assert embedded == [16, 16, 16, 8]
    assert cache.read(files).norm(dim=1).tolist() == pytest.approx([1] * 40, abs=1e-2)


def test_folders_are_renamed_merged_left_out_and_excluded(train, data, tmp_path):
    (tmp_path / "names.json").write_text(json.dumps({"black": None, "red": "warm", "white": "Warm"}))
    (data / "blue").rename(data / "sky_blue")
    (data / "__MACOSX").mkdir()
    held_out = write_class_folders(tmp_path / "held", {"a": BASE_COLOURS["green"], "b": YELLOW}, photos=5)

    train(data, "--names", tmp_path / "names.json", "--exclude", held_out)

    base = Recognizer.load(tmp_path / "out").method.base
    assert base.manifest.classes == ("green", "warm", "sky blue")
    assert base.manifest.training_photos + len(base.tensors["probes"]) == 10 + 30 + 15


def test_the_trainer_reads_as_the_app_does_and_never_trains_on_a_test_split(train, tmp_path):
    for split, start in (("train", 0), ("valid", 10), ("test", 20)):
        write_class_folders(tmp_path / "set" / split, BASE_COLOURS, photos=3, start=start)
    write_photos(tmp_path / "set" / "train" / "red" / "more", BASE_COLOURS["red"], 5, start=30)

    result = train(shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set"))

    assert "green (3), red (8) and white (3)" in result.stderr
    assert "and 12 more: in the test split" in result.stderr
    base = Recognizer.load(tmp_path / "out").method.base
    assert base.manifest.training_photos + len(base.tensors["probes"]) == 20


def test_a_dictionary_of_many_classes_may_have_a_word_that_is_like_one_of_ours(tmp_path, capsys):
    (tmp_path / "all.json").write_text(json.dumps(dict.fromkeys(["crate", "cardoon", "tench", "goose"], "A thing.")))

    assert read_descriptions(tmp_path / "all.json", ["crate", "carton"]) == {"crate": "A thing."}
    assert '"cardoon", which is no class, and not "carton"' in capsys.readouterr().err


def test_a_misspelt_class_in_the_descriptions_is_refused_and_another_class_is_named(train, data, tmp_path):
    file = tmp_path / "words.json"
    file.write_text(json.dumps({"red": "Warm.", "gren": "Calm."}))
    assert 'describes "gren", which is no class, and not "green"' in train(data, "--descriptions", file).stderr

    file.write_text(json.dumps({"red": "Warm.", "zebra": "Striped."}))
    result = train(data, "--descriptions", file)
    assert (result.exit_code, "no class here: zebra" in result.stderr) == (0, True)


def test_a_corrupt_photo_is_named_and_skipped(train, data):
    (data / "red" / "broken.jpg").write_bytes(b"junk")

    result = train(data)

    assert result.exit_code == 0
    assert "broken.jpg" in result.stderr
    assert "Skipped 1 unreadable photo." in result.stderr


def test_bad_requests_are_refused_before_any_work(train, data, tmp_path):
    write_photos(data / "rare", YELLOW, 2)
    refusals = {
        '"rare" has 2 photos and needs 3': train(data),
        "Cannot read nowhere: No such file": train(tmp_path / "nowhere"),
        "two or more folders": train(data / "red"),
        "'lrt-fast', 'lrt'": train(data, "--method", "best"),
        "open_clip has no weights named": train(shutil.rmtree(data / "rare") or data, "--clip", "ViT-Z/none"),
        "Use ViT-B-32-quickgelu/openai": train(data, "--clip", "ViT-B-32/openai"),
        "--epochs has no effect": train(data, "--method", "means", "--epochs", 3),
    }
    (tmp_path / "out" / "precious").touch()
    refusals["is not empty"] = train(data)

    for message, result in refusals.items():
        assert result.exit_code != 0
        assert message in result.stderr
        assert "Embedding" not in result.stderr


def test_episodes_learn_settings_and_leave_a_switched_off_part_off(train, tmp_path):
    colours = {f"colour {number}": colour for number, colour in enumerate(many_colours(20))}
    data = write_class_folders(tmp_path / "twenty", colours, photos=8)

    train(data, "--epochs", 2, "--without", "graph")

    base = Recognizer.load(tmp_path / "out").method.base
    learned, start = base.manifest.settings, asdict(Settings())
    assert [learned[name] for name in PARTS["graph"].settings] == [0, 0, 0]
    # The names mean nothing to a random text tower, and the sessions should find that out.
    assert learned["base_text"] < 0.9 * start["base_text"]
    assert not (base.tensors["negatives"][:, None] == base.tensors["probes"]).all(-1).any()
    assert torch.isfinite(torch.tensor(list(learned.values()))).all()
