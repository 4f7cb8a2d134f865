"""Training LRT and SV-T, and using what comes out."""

import csv
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import open_clip
import pytest
import torch
from safetensors.torch import save_file

from benchmarks.serving import free_port
from fscil_demo import FscilError, Recognizer
from fscil_demo.recognition import explain
from fscil_demo.storage.history import History
from fscil_demo.storage.workspace import Workspace
from fscil_demo.storage.workspace_list import WorkspaceList
from tests.helpers import BASE_COLOURS, CYAN, PINK, YELLOW, photo, photos, run, write_class_folders
from trainer.cli import main
from trainer.papers.loop import Loop
from trainer.papers.memory import rows_that_fit, saved_bytes
from trainer.papers.pictures import Pictures, Views

METHODS, ROOT = ("lrt", "svt-cec", "svt-limit"), Path(__file__).parents[2]
PLAIN = os.environ | {"OMP_NUM_THREADS": "1", "ATEN_CPU_CAPABILITY": "avx2", "FSCIL_DEVICE": "cpu"}  # all in float32


def torchrun():
    place = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    return [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *place]


@pytest.fixture
def options(tiny_options):
    def of(method, *changes):
        encoders = tiny_options[:2] if method == "lrt" else tiny_options
        return ["--method", method, *encoders, "--epochs", "2", *(f"--set={change}" for change in changes)]

    return of


@pytest.fixture
def train(base_folders, options, tmp_path):
    def call(method, *changes, out="out", data=base_folders, more=()):
        return run(main, "train", data, "--out", tmp_path / out, *options(method, *changes), *more)

    return call


def tensors(folder):
    return Recognizer.load(folder).method.base.tensors


def metrics(folder, name):
    with (folder / "metrics.csv").open() as file:
        return [float(row["value"]) for row in csv.DictReader(file) if row["metric"] == name]


@pytest.mark.parametrize("method", METHODS)
def test_a_trained_model_learns_reopens_exports_and_predicts_without_its_text_encoder(
    train, method, tmp_path, home, monkeypatch
):
    assert train(method, *["tau=0.5"] * (method == "lrt")).exit_code == 0  # a random text tower says nothing
    assert {file.name for file in (tmp_path / "out").iterdir()} == {
        "model.json",
        "model.safetensors",
        "training.json",
        "metrics.csv",
    }
    workspace, queries = (
        Workspace(Recognizer.load(tmp_path / "out").method, WorkspaceList(History())),
        [photo(YELLOW, 9), photo(CYAN, 9)],
    )
    workspace.enroll("Rex", photos(YELLOW), "A yellow thing.")
    first = workspace.recognizer().taught[0]
    workspace.enroll("Fido", photos(CYAN))
    workspace.export().write(tmp_path / "export.zip")
    monkeypatch.setattr("fscil_demo.model.method.load_text", None)

    loaded = Recognizer.load(tmp_path / "export.zip")

    assert [answer.label for answer in loaded.predict(queries)] == ["Rex", "Fido"]
    assert loaded.predict(queries) == workspace.recognizer().predict(queries)
    assert loaded.base_accuracy() > 0.9
    assert all(torch.equal(each, loaded.taught[0].learned[name]) for name, each in first.learned.items())
    assert explain.explain(loaded, loaded.embed(queries[0])[0]).nearest[0][0] == "Rex"
    assert (explain.lenders(loaded, "Rex") is None) == (method != "lrt")


def test_lrt_learns_from_words_alone_and_lowers_its_session_loss_but_sv_t_says_it_cannot(train, tmp_path):
    train("lrt", "session_rate=0.002")
    train("svt-cec", out="svt")
    lrt, reports = Recognizer.load(tmp_path / "out"), []

    lrt.enroll("zebra")
    lrt.enroll("Rex", photos(YELLOW), progress=reports.append)

    losses = [report.loss for report in reports if report.loss is not None]
    assert (len(losses), lrt.classes[-2:]) == (20, ["zebra", "Rex"])
    assert losses[-1] < losses[0]
    with pytest.raises(FscilError, match="words alone"):
        Recognizer.load(tmp_path / "svt").enroll("zebra")


def test_a_resnet_trains_at_another_image_size_with_its_batch_statistics_fixed(base_folders, tmp_path):
    shape = {
        "embed_dim": 16,
        "vision_cfg": {"layers": [1, 1, 1, 1], "width": 8},
        "text_cfg": {"width": 16, "heads": 2, "layers": 1},
    }
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": shape}))
    save_file(start := open_clip.CLIP(**shape).state_dict(), tmp_path / "open_clip_model.safetensors")

    arguments = ["--method", "lrt", "--clip", f"local-dir:{tmp_path}", "--epochs", 1, "--set", "image_size=64"]
    run(main, "train", base_folders, "--out", tmp_path / "out", *arguments)

    trained = tensors(tmp_path / "out")
    assert torch.equal(trained["encoder.network.bn1.running_mean"], start["visual.bn1.running_mean"])
    assert not torch.equal(trained["encoder.network.conv1.weight"], start["visual.conv1.weight"])
    assert len(Recognizer.load(tmp_path / "out").predict(photo(YELLOW))) == 1


def test_eq_12_weighs_each_loss_and_the_ablations_hold_their_parts_still(train, tmp_path):
    train("lrt")
    fixed = ("tau=1", "learn_tau=false", "graph=false", "tune_prompts=false", "encoder_rate=0", "prompt_length=2")
    train("lrt", "margin_weight=0.3", "imagined_weight=0.1", "cross_entropy_weight=2", out="weighted")
    train("lrt", *fixed, "imagined_weight=0", out="fixed")

    for name, factor in (("cross_entropy", 2), ("margin", 3), ("imagined", 2)):
        assert metrics(tmp_path / "weighted", name)[0] == pytest.approx(
            factor * metrics(tmp_path / "out", name)[0], rel=1e-4
        )
    rates, usual, still = metrics(tmp_path / "out", "rate"), tensors(tmp_path / "out"), tensors(tmp_path / "fixed")
    assert [rates[step] / rates[2] for step in (5, 6, 9, 10)] == pytest.approx([1, 0.1, 0.1, 0.01])  # of 14 steps
    assert (still["tau"], metrics(tmp_path / "fixed", "imagined")) == (1, [])
    assert torch.equal(still["graph_weights"], torch.eye(24))
    assert torch.equal(still["prompts"][0], still["prompts"][1])
    assert usual["tau"] != 6
    assert not torch.equal(usual["graph_weights"], torch.eye(24))
    assert not torch.equal(usual["prompts"][0], usual["prompts"][1])


@pytest.mark.parametrize(("weight", "names_matter"), [(0, False), (1, True)])
def test_names_guide_sv_t_s_encoder_only_through_its_text_loss(train, tmp_path, weight, names_matter):
    (tmp_path / "names.json").write_text(json.dumps({"red": "sports car"}))
    common = ("svt-limit", f"text_weight={weight}")
    data = write_class_folders(tmp_path / "data", dict(zip(["blue", "red"], [CYAN, PINK], strict=True)), photos=1)
    for folder in data.iterdir():  # copies, since a class's name picks the order of its photos
        for number in range(1, 12):
            shutil.copy(folder / "000.png", folder / f"{number}.png")

    train(*common, data=data)
    train(*common, data=data, out="renamed", more=["--names", tmp_path / "names.json"])

    assert torch.equal(tensors(tmp_path / "out")["means"], tensors(tmp_path / "renamed")["means"]) != names_matter


@pytest.mark.parametrize("method", METHODS)
def test_no_unseen_class_s_name_or_photo_affects_the_model_or_an_earlier_session(options, method, tmp_path):
    results = []
    for last, colour in (("zebra", PINK), ("zoo keeper", CYAN)):
        data = write_class_folders(tmp_path / last, BASE_COLOURS | {"yellow": YELLOW, last: colour}, photos=9)
        protocol = ["--base-classes", 5, "--ways", 1, "--shots", 2, "--seeds", 1, "--json", data / "result.json"]
        run(main, "benchmark", "--data", data, *options(method), *protocol, "--out", tmp_path / f"{last} model")
        sessions = json.loads((data / "result.json").read_text())["sessions"]
        results.append((sessions[:2], (tmp_path / f"{last} model" / "model.safetensors").read_bytes()))

    assert results[0] == results[1]


def test_two_processes_and_micro_batches_give_the_gradients_of_one_joint_batch(tiny_names, tmp_path):
    found = []
    for launcher, changes in (([sys.executable], []), (torchrun(), ["micro_batch=3"])):
        arguments = [
            "-m",
            "tests.trainer.gradients",
            tiny_names.clip,
            tiny_names.vision[0],
            tmp_path / "found.pt",
            *changes,
        ]
        subprocess.run([*launcher, *arguments], check=True, cwd=ROOT, env=PLAIN)
        found.append(torch.load(tmp_path / "found.pt"))

    assert {"lrt base prompts", "lrt base imagined", "svt-cec cec block.key", "svt-limit limit vectors"} <= found[
        0
    ].keys()
    assert found[0].keys() == found[1].keys()
    for name, alone in found[0].items():
        assert (alone - found[1][name]).norm() <= 1e-5 + 2e-3 * alone.norm(), name


def test_the_command_trains_under_torchrun(base_folders, options, tmp_path):
    command = [*torchrun(), "-m", "trainer", "train", base_folders, "--out", tmp_path, *options("svt-limit")]

    subprocess.run(command, check=True, cwd=ROOT, env=PLAIN)

    assert Recognizer.load(tmp_path).base_accuracy() > 0.9


@pytest.mark.parametrize(("method", "stops"), [("lrt", (1, 10)), ("svt-limit", (8, 15, 18))])
def test_a_run_that_is_stopped_resumes_to_the_same_model(train, method, stops, tmp_path, monkeypatch):
    train(method, out="straight")
    update, steps = Loop.update, []

    def stopping(*arguments):
        steps.append(1)
        if len(steps) in stops:
            raise KeyboardInterrupt
        return update(*arguments)

    monkeypatch.setattr(Loop, "update", stopping)
    for _ in stops:
        assert train(method, "checkpoint_seconds=0").exit_code == 1
    assert "differs in: rate" in train(method, "rate=0.5").stderr

    assert "Resuming from step" in train(method).stderr
    assert (tmp_path / "out" / "model.json").read_text() == (tmp_path / "straight" / "model.json").read_text()
    assert metrics(tmp_path / "out", "rate") == metrics(tmp_path / "straight", "rate")
    assert "is not empty" in train(method).stderr


class Trap:
    def __reduce__(self):
        return (Path.touch, (self.path,))


def test_a_checkpoint_cannot_run_code(train, tmp_path):
    train("lrt")
    (tmp_path / "out" / "model.json").unlink()
    trap = Trap()
    trap.path = tmp_path / "ran"
    torch.save(trap, tmp_path / "out" / "checkpoint.pt")

    assert "is damaged" in train("lrt").stderr
    assert not trap.path.exists()


@pytest.mark.parametrize(
    ("method", "change", "message"),
    [
        ("lrt", "fusion=sum", "'scores', 'prototypes', 'text' or 'visual'"),
        ("lrt", "phases=3", "Choose from: epochs, batch_size"),
        ("svt-cec", "batch_size=1", "greater than or equal to 2"),
        ("svt-limit", "rate=nan", "finite"),
    ],
)
def test_a_wrong_setting_is_refused_before_anything_is_made(train, tmp_path, method, change, message):
    assert message in train(method, change).stderr
    assert not (tmp_path / "out").exists()


def test_a_corrupt_photo_is_named_and_counted_and_a_long_run_is_announced(train, base_folders, tmp_path, monkeypatch):
    data = shutil.copytree(base_folders, tmp_path / "data")
    (data / "red" / "broken.jpg").write_bytes(b"junk")
    monkeypatch.setattr("trainer.papers.loop._DAY", 1e-9)

    lines = train("lrt", data=data).stderr.splitlines()

    assert any("broken.jpg" in line for line in lines)
    assert any("days" in line and "--epochs" in line for line in lines)
    assert lines[-2].endswith("Skipped 1 unreadable photo.")


def test_running_out_of_memory_names_the_setting_to_lower(train, monkeypatch):
    monkeypatch.setattr(Loop, "gradients", lambda *_: torch.empty(2**60, dtype=torch.uint8))

    assert "Out of memory. Add --set micro_batch=4" in train("lrt").stderr


def test_another_error_that_mentions_memory_is_not_called_running_out_of_it(train, monkeypatch):
    def fail(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    monkeypatch.setattr(Loop, "gradients", fail)

    with pytest.raises(RuntimeError, match="illegal memory access"):
        train("lrt")


def test_the_next_step_s_photos_are_read_while_a_step_runs(train, monkeypatch):
    fetch, update, fetched, updates = Pictures.fetch, Loop.update, threading.Semaphore(0), []

    def fetching(*arguments):
        fetched.release()
        return fetch(*arguments)

    def updating(*arguments):
        updates.append(updates or [fetched.acquire(timeout=60) for _ in range(2)])
        return update(*arguments)

    monkeypatch.setattr(Pictures, "fetch", fetching)
    monkeypatch.setattr(Loop, "update", updating)
    train("lrt")

    assert updates[0] == [True, True]


def test_a_crop_at_the_edge_of_a_photo_repeats_the_edge():
    pictures = Pictures(np.full((1, 64, 64, 3), 200, np.uint8), [torch.arange(1)], min_crop=0.1)
    corner = Views(torch.arange(1), torch.tensor([[[0.25, 0, 0.75], [0, 0.25, -0.75]]]))

    assert (pictures.render(corner, 32, torch.device("cpu")) - 200).abs().max() < 0.01


def test_a_step_is_split_to_fit_the_memory_at_hand():
    class Squares(torch.nn.Module):
        def forward(self, step, rows):
            return torch.ones(len(rows), 1000, requires_grad=True).square()

    step = type("Step", (), {"rows": 100})

    assert saved_bytes(lambda: Squares()(step, range(3))) == 12_000
    assert [rows_that_fit(Squares(), step, free) for free in (0, 100_001, 10**9)] == [1, 15, 100]


def test_the_benchmark_draws_accuracy_by_shots_and_the_three_kinds_of_score(options, tmp_path):
    data = write_class_folders(tmp_path / "data", BASE_COLOURS | {"yellow": YELLOW, "zinc": CYAN}, photos=9)
    files = ["--json", tmp_path / "r.json", "--chart", tmp_path / "chart.html", "--scores", tmp_path / "scores.html"]

    run(main, "benchmark", "--data", data, *options("lrt"), "--shots", 2, "--seeds", 1, "--by-shots", *files)

    assert list(json.loads((tmp_path / "r.json").read_text())["by_shots"]) == ["1", "2"]
    assert "by photos taught" in (tmp_path / "chart.html").read_text()
    assert all(f"{kind} score" in (tmp_path / "scores.html").read_text() for kind in ("Visual", "Text", "Fused"))
