import json
import shutil

import pytest
import torch

from fscil_demo import Recognizer
from fscil_demo.evaluation.protocol import SessionResult, run_sessions, summarise
from fscil_demo.model.baselines import Bimc, Means
from fscil_demo.model.checkpoint import BaseCheckpoint
from fscil_demo.model.manifest import EncoderNames, Manifest
from fscil_demo.model.method import TaughtClass
from fscil_demo.recognition.teaching import SupportSet
from tests.helpers import BASE_COLOURS, CYAN, PINK, YELLOW, run, write_class_folders, write_photos
from trainer.benchmark.run import aggregate
from trainer.cli import main

NEW_COLOURS = {"x cyan": CYAN, "y pink": PINK, "z yellow": YELLOW}


def hand_made(method, settings=None, **tensors):
    manifest = Manifest(
        method="", encoders=EncoderNames(), classes=("east", "north"), settings=settings or {}, training_photos=2
    )
    return method(BaseCheckpoint(manifest, {"means": torch.eye(2), **tensors}))


def test_the_protocol_s_figures_on_a_case_counted_by_hand():
    east, north, west, north_west = [1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [-1.0, 0.9]
    tests = {"east": [east, east], "north": [north, north_west], "west": [west, west, west, east]}
    sessions = [[SupportSet("west", torch.tensor([west]))]]

    results = list(run_sessions(Recognizer(hand_made(Means)), sessions, lambda name: torch.tensor(tests[name])))

    assert results == [
        SessionResult(2, 100, 100, None),
        SessionResult(3, 75, 75, 75, {("west", "west"): 3, ("west", "east"): 1}),
    ]


def test_summary_and_spread():
    one = [SessionResult(2, 90, 90, None), SessionResult(3, 70, 80, 20)]
    other = [SessionResult(2, 90, 90, None), SessionResult(3, 74, 80, 40)]

    assert summarise(one) == pytest.approx(
        {"first": 90, "last": 70, "average": 80, "base": 80, "new": 20, "harmonic": 32}
    )
    both = aggregate([one, other])
    assert (both["last"], both["spread"]["last"], both["sessions"][1]["new"]) == pytest.approx((72, 8**0.5, 30))
    assert aggregate([one])["spread"]["last"] is None


def test_bimc_moves_a_new_prototype_a_tenth_of_the_way_to_the_base_class_it_resembles():
    texts = {"name_texts": torch.eye(2), "sentences": torch.eye(2), "sentence_counts": torch.tensor([1, 1])}
    method = hand_made(Bimc, {"alpha": 0.6, "beta": 0.65}, total_covariance=torch.eye(2), **texts)
    feature = torch.tensor([[0.6, -0.8]])

    classifier = method.classifier([TaughtClass("new", "", feature, (1,), {"name": feature[0], "sentences": feature})])

    x, y = classifier.prototypes[2].tolist()
    assert x / y == pytest.approx((0.9 * 0.6 + 0.1) / (0.9 * -0.8))
    assert classifier.score(torch.cat([torch.eye(2), feature])).probabilities.argmax(1).tolist() == [0, 1, 2]


@pytest.fixture
def data(tmp_path):
    write_class_folders(tmp_path / "data" / "train", BASE_COLOURS | NEW_COLOURS, photos=10)
    write_class_folders(tmp_path / "data" / "test", BASE_COLOURS | NEW_COLOURS, photos=4, start=50)
    return tmp_path / "data"


@pytest.fixture
def benchmark(data, tiny_options, tmp_path):
    def call(*options):
        output = tmp_path / "result.json"
        result = run(main, "benchmark", "--data", data, *tiny_options, "--base-classes", 5, "--json", output, *options)
        assert result.exit_code == 0, result.stderr
        return json.loads(output.read_text())

    return call


def test_a_benchmark_writes_its_figures_and_chart(benchmark, tmp_path):
    result = benchmark("--ways", 2, "--chart", tmp_path / "chart.html")

    assert [session["classes"] for session in result["sessions"]] == [5, 7, 8]
    assert [result[name] for name in ("first", "last", "average", "base", "new", "harmonic")] == [100] * 6
    assert (result["runs"], result["test_photos"], result["standard_protocol"]) == (3, 32, False)
    assert "Classes seen" in (tmp_path / "chart.html").read_text(encoding="utf-8")


def test_no_shots_means_words_alone(benchmark):
    assert benchmark("--shots", 0, "--seeds", 1)["new"] < 100


def test_a_future_class_and_the_test_photos_leave_no_trace(benchmark, data, tmp_path):
    before = benchmark("--ways", 1, "--seeds", 1, "--shots", 1, "--out", tmp_path / "before")
    for part in ("train", "test"):
        shutil.rmtree(data / part / "z yellow")
        write_photos(data / part / "z red again", BASE_COLOURS["red"], 10, start=70)

    after = benchmark("--ways", 1, "--seeds", 1, "--shots", 1, "--out", tmp_path / "after")

    assert after["sessions"][:3] == before["sessions"][:3]
    assert after["sessions"][3] != before["sessions"][3]
    assert (tmp_path / "after" / "model.json").read_text() == (tmp_path / "before" / "model.json").read_text()


def test_other_folders_can_be_taught_to_an_existing_model(tiny_model, tmp_path):
    data = write_class_folders(tmp_path / "new", {"RED": BASE_COLOURS["red"], **NEW_COLOURS}, photos=9)

    result = run(main, "benchmark", "--data", data, "--model", tiny_model, "--seeds", 1)

    assert result.stdout.splitlines()[2].split() == ["2", "8", "100.00", "100.00", "100.00"]


def test_an_unreadable_shot_stops_the_run_before_training(data):
    for file in (data / "train" / "y pink").iterdir():
        file.write_bytes(b"junk")

    result = run(main, "benchmark", "--data", data)

    assert "it is not a photo" in result.stderr
    assert "Embedding" not in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["cifar100"], "cifar100 has 100 classes, but"),
        (["--shots", 11], '"x cyan" has 10 training photos and needs 11'),
        (["--shots", 0, "--method", "bimc"], "words alone"),
        (["--base-classes", 8], "nothing to teach"),
        (["--model", "x", "--preset", "accurate"], "--preset has no effect with --model"),
        (["--splits", "nowhere"], "needs session_1.txt"),
        (["cub200", "--data", "nowhere"], "Cannot load cub200. There is no data set at nowhere"),
    ],
)
def test_a_bad_request_is_refused_before_any_work(data, options, message):
    result = run(main, "benchmark", "--data", data, *options)

    assert result.exit_code != 0
    assert message in result.stderr
    assert "Embedding" not in result.stderr
