import pickle
import shutil

import numpy as np
import pytest
from timm.data import ImageNetInfo

from fscil_demo import FscilError
from fscil_demo.inputs.photos import load_photo
from tests.helpers import read
from trainer.benchmark.plan import drawn_plan, listed_plan
from trainer.data import datasets

CIFAR_NAMES = [f"class_{number:02}" for number in range(100)]


def touch(root, paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()


def cifar_rows(rows):
    """Row r is of class r % 100, and its red plane is r."""
    pixels = np.zeros((rows, 3072), np.uint8)
    pixels[:, :1024] = np.arange(rows)[:, None]
    return pixels, [row % 100 for row in range(rows)]


def write_python_version(folder):
    (folder / "meta").write_bytes(pickle.dumps({"fine_label_names": CIFAR_NAMES}, protocol=4))
    for part, rows in (("train", 200), ("test", 100)):
        pixels, labels = cifar_rows(rows)
        (folder / part).write_bytes(pickle.dumps({"data": pixels, "fine_labels": labels}, protocol=4))


def write_binary_version(folder):
    (folder / "fine_label_names.txt").write_text("\n".join(CIFAR_NAMES))
    for part, rows in (("train", 200), ("test", 100)):
        pixels, labels = cifar_rows(rows)
        np.column_stack([np.zeros(rows), labels, pixels]).astype(np.uint8).tofile(folder / f"{part}.bin")


@pytest.mark.parametrize(("version", "write"), [("python", write_python_version), ("binary", write_binary_version)])
def test_cifar_s_archives_and_row_number_lists(tmp_path, version, write):
    folder = tmp_path / "source" / f"cifar-100-{version}"
    folder.mkdir(parents=True)
    write(folder)
    archive = shutil.make_archive(tmp_path / folder.name, "gztar", folder.parent)
    (tmp_path / "session_1.txt").write_text("0\n100\n1\n")
    (tmp_path / "session_2.txt").write_bytes(b"\xef\xbb\xbf160\r\n61\r\n\r\n")

    dataset = datasets.load("cifar100", tmp_path / archive, None, read)
    plan = listed_plan(dataset.train, tmp_path, ways=1, shots=1)

    assert {name: len(files) for name, files in plan.base.items()} == {"class 00": 2, "class 01": 1}
    assert [list(session) for session in plan.runs[0]] == [["class 60"], ["class 61"]]
    assert load_photo(plan.runs[0][0]["class 60"][0]).getpixel((3, 5)) == (160, 0, 0)
    assert datasets.load("cifar100", tmp_path, None, read) == dataset
    for content, message in (("", "is empty"), ("999", "lists 999"), ("101", "base session and in a later one")):
        (tmp_path / "session_3.txt").write_text(content)
        with pytest.raises(FscilError, match=message):
            listed_plan(dataset.train, tmp_path, ways=1, shots=1)


def test_a_pickle_that_is_not_arrays_is_refused(tmp_path):
    write_python_version(tmp_path)
    (tmp_path / "train").write_bytes(pickle.dumps(print))

    with pytest.raises(FscilError, match=r"cifar100.*holds builtins\.print"):
        datasets.load("cifar100", tmp_path, None, read)


def test_a_cut_off_archive_is_refused(tmp_path):
    (tmp_path / "cifar.tar.gz").write_bytes(b"\x1f\x8b\x08 cut")

    with pytest.raises(FscilError, match=r"Cannot unpack .*cifar\.tar\.gz"):
        datasets.load("cifar100", tmp_path / "cifar.tar.gz", None, read)


def test_cub_s_official_layout(tmp_path):
    root = tmp_path / "CUB_200_2011"
    files = [f"{c:03}.Bird_No{c}/{c}_{n}.jpg" for c in range(1, 201) for n in range(3)]
    touch(root / "images", files)
    (root / "images.txt").write_text("".join(f"{i} {file}\n" for i, file in enumerate(files, 1)))
    (root / "train_test_split.txt").write_text("".join(f"{i} {int(i % 3 > 0)}\n" for i in range(1, 601)))

    dataset = datasets.load("cub200", tmp_path, None, read)

    assert list(dataset.train)[99:101] == ["Bird No100", "Bird No101"]
    assert [file.path.name for file in dataset.train["Bird No7"]] == ["7_0.jpg", "7_1.jpg"]
    assert [file.path.name for file in dataset.test["Bird No7"]] == ["7_2.jpg"]
    (root / "images" / files[5]).unlink()
    with pytest.raises(FscilError, match=r"2_2\.jpg, which is missing"):
        datasets.load("cub200", tmp_path, None, read)


def test_imagenet100_s_layout_gets_readable_names(tmp_path):
    ids = ImageNetInfo().label_names()[:100]
    touch(tmp_path, [path for i in ids for path in (f"train/{i}/{i}_1.JPEG", f"val/{i}/ILSVRC2012_val_{i[1:]}.JPEG")])

    dataset = datasets.load("imagenet100", tmp_path, None, read)

    assert list(dataset.train)[:2] == ["tench", "goldfish"]
    assert [file.path.parts[-3] for file in dataset.train["tench"] + dataset.test["tench"]] == ["train", "val"]


def test_the_lists_pick_a_hundred_classes_from_all_of_imagenet(tmp_path):
    ids = ImageNetInfo().label_names()[:102]
    touch(tmp_path / "data", [f"{part}/{i}/{i}_{part}.JPEG" for i in ids for part in ("train", "val")])
    (tmp_path / "session_1.txt").write_text("\n".join(f"train/{i}/{i}_train.JPEG" for i in ids[2:]))

    assert next(iter(datasets.load("imagenet100", tmp_path / "data", tmp_path, read).train)) == "great white shark"


def test_mini_imagenet_s_standard_lists_give_the_standard_protocol(tmp_path, real_data):
    splits = real_data / "splits" / "mini_imagenet"
    names = [line.partition(",")[0] for part in ("train", "test") for line in (splits / f"{part}.csv").open()]
    touch(tmp_path, [f"images/{name}" for name in names if name != "filename"])

    dataset = datasets.load("mini-imagenet", tmp_path, splits, read)
    plan = listed_plan(dataset.train, splits, ways=5, shots=5)

    assert {len(files) for files in dataset.test.values()} == {100}
    assert [len(files) for files in plan.base.values()] == [500] * 60
    assert [[len(files) for files in session.values()] for session in plan.runs[0]] == [[5] * 5] * 8
    assert next(iter(plan.base)) == "house finch"
    assert len(listed_plan(dataset.train, splits, ways=2, shots=5).runs[0]) == 20


def test_plain_folders_get_a_fixed_test_part_and_seeded_shots(tmp_path):
    touch(tmp_path, [f"wrapper/{name}/{number}.jpg" for name in "abc" for number in range(30)])

    dataset = datasets.load("folders", tmp_path, None, read)
    five, one = (drawn_plan(dataset.train, ["a", "b"], 5, shots, seeds=[0, 1]) for shots in (5, 1))

    assert (len(dataset.train["c"]), len({*dataset.train["c"], *dataset.test["c"]})) == (20, 30)
    assert five.runs[0] != five.runs[1]
    assert one.runs[0][0]["c"] == five.runs[0][0]["c"][:1]
