"""Exports, archives and other files, as accidents leave them."""

import contextlib
import hashlib
import io
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import zipfile

import pytest
from PIL import Image

from fscil_demo import FscilError, Recognizer, limits, open_collection
from fscil_demo.inputs.files import File
from fscil_demo.inputs.photos import load_photos
from fscil_demo.storage.exports import read_export
from fscil_demo.storage.history import History
from fscil_demo.storage.workspace import Workspace
from fscil_demo.storage.workspace_list import WorkspaceList
from tests.helpers import CYAN, YELLOW, encoded, photo, photos, read, with_settings, write_zip
from trainer.benchmark.plan import listed_plan

QUERIES, PNG = [photo(YELLOW, 9), photo(CYAN, 9)], encoded(photo(YELLOW))


def read_zip(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def resealed(files):
    """As someone who alters an export on purpose would leave it."""
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items() if name != "checksums.json"}
    return files | {"checksums.json": json.dumps(sums).encode()}


@pytest.fixture
def workspace(method, home):
    opened, exif = Workspace(method, WorkspaceList(History())), Image.Exif()
    exif[0x8825], exif[0x010F] = {1: "N"}, "SecretMaker"
    opened.enroll("Rex/../猫", [encoded(image, "JPEG", exif=exif) for image in photos(YELLOW)], "Yellow.")
    opened.enroll("a word")
    return opened


@pytest.fixture
def exported(workspace, tmp_path):
    workspace.export().write(tmp_path / "export.zip")
    return tmp_path / "export.zip"


def test_an_export_carries_its_base_model_answers_the_same_and_has_no_metadata(workspace, exported):
    assert Recognizer.load(exported).predict(QUERIES) == workspace.recognizer().predict(QUERIES)
    assert b"SecretMaker" not in exported.read_bytes() + workspace.history.path.read_bytes()


def test_another_base_model_learns_an_export_from_its_photos(method, exported):
    other = Workspace(with_settings(method, description_weight=0.9), WorkspaceList(History()), "other")

    other.adopt(read_export(exported))

    assert other.recognizer().predict(QUERIES[0])[0].label == "Rex/../猫"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f | {"workspace.json": f["workspace.json"].replace(b"Yellow", b"Yelloe")}, "altered"),
        (lambda f: f | {"photos/1/1.jpg": f["photos/1/2.jpg"]}, "altered"),
        (lambda f: f | {"../outside.txt": b""}, "altered"),
        (lambda f: {name: content for name, content in f.items() if name != "learned/1.safetensors"}, "altered"),
        (lambda f: f | {"workspace.json": b'{"format_version": 3}'}, "Upgrade"),
        (lambda f: resealed(f | {"learned/1.safetensors": f["learned/2.safetensors"]}), "altered"),
        (
            lambda f: resealed(f | {"workspace.json": f["workspace.json"].replace(b'e": ""', b'e": "javascript:1"')}),
            "altered",
        ),
        (lambda f: {"Rex/1.png": PNG}, "not an exported workspace"),
    ],
)
def test_an_altered_export_is_refused(exported, change, message):
    with pytest.raises(FscilError, match=message):
        Recognizer.load(write_zip(exported, change(read_zip(exported))))


@pytest.mark.parametrize("again", [False, True])
def test_an_export_opens_unpacked_and_zipped_again_in_a_folder(workspace, exported, tmp_path, again):
    shutil.unpack_archive(exported, folder := tmp_path / "default")
    (folder / ".DS_Store").write_text("junk")
    wrapped = {f"default/{name}": content for name, content in read_zip(exported).items()}
    path = write_zip(exported, wrapped | {"__MACOSX/default/._workspace.json": b"junk"}) if again else folder

    assert Recognizer.load(path).predict(QUERIES) == workspace.recognizer().predict(QUERIES)
    with pytest.raises(FscilError, match="Open it with Import"):
        read(path)


def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_processor_time(tmp_path):
    Image.new("1", (12_000, 12_000)).save(tmp_path / "huge.png")
    with (tmp_path / "heavy.jpg").open("wb") as file:
        file.truncate(5 * 2**30)
    bomb = bytearray(write_zip(tmp_path / "bomb.zip", {f"Rex/{n}.png": b"0" for n in range(3)}).read_bytes())
    for start in (i for i in range(len(bomb)) if bomb[i : i + 4] == b"PK\x01\x02"):
        bomb[start + 24 : start + 28] = (2**32 - 2).to_bytes(4, "little")  # the unpacked size
    (tmp_path / "bomb.zip").write_bytes(bomb)
    write_zip(tmp_path / "crowd.zip", {f"{n}/1.png": b"" for n in range(limits.TAUGHT_CLASSES + 1)})
    script = """if True:
        import pathlib, sys
        from fscil_demo import FscilError
        from fscil_demo.inputs import photos
        from fscil_demo.inputs.collection.reader import open_collection
        for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
            try:
                if path.suffix == ".zip":
                    with open_collection(path) as collection:
                        collection.check_teachable()
                photos.load_photo(path)
            except FscilError as error:
                print(error)"""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(
        [sys.executable, "-c", script, tmp_path], preexec_fn=cap, capture_output=True, env=environment
    )

    expected = ["unpacks to over", "At most 2,000 classes", "over 100 MB", "over 128 megapixels"]
    assert [part in line for part, line in zip(expected, result.stdout.decode().splitlines(), strict=True)] == [
        True
    ] * 4


def mutated(content, rng):
    """Bytes flipped, cut or doubled; or, in JSON, one value replaced by one of another kind."""
    with contextlib.suppress(ValueError):
        holder = root = [json.loads(content)]
        key = 0
        while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.85:
            holder = holder[key]
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = rng.choice(
            [None, -1, 0, 1e300, 2**70, "", "\ud800", "x" * 300, [], [[]], {}, True, ["red", "RED"]]
        )
        return json.dumps(root[0]).encode()
    near_an_end = rng.choice(
        [rng.randrange(min(400, len(content))), len(content) - 1 - rng.randrange(min(400, len(content)))]
    )
    place = rng.choice([near_an_end, rng.randrange(len(content))])
    middle = rng.choice([rng.randbytes(1), b"\xff", b"\x00", b"9", content[place : place + 9] * 2])
    return content[:place] + rng.choice([b"", *[middle + content[place + 1 :]] * 5])


def refusals(rounds, attempt):
    """Anything but an FscilError escapes, and fails the test."""
    refused = 0
    for seed in range(rounds):
        try:
            attempt(random.Random(seed))
        except FscilError:
            refused += 1
    return refused


def test_fuzzed_exports_raise_only_fscil_error(exported, tmp_path):
    content, files, path = exported.read_bytes(), read_zip(exported), tmp_path / "fuzzed.zip"

    def attempt(rng):
        name = rng.choice(list(files))
        if rng.random() < 0.3:
            path.write_bytes(mutated(content, rng))
        else:
            write_zip(path, resealed(files | {name: mutated(files[name], rng)}), zipfile.ZIP_STORED)
        Recognizer.load(path).predict(QUERIES[0])

    assert refusals(300, attempt) > 100


def test_fuzzed_base_models_raise_only_fscil_error(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    tensors, manifest = ((tiny_model / name).read_bytes() for name in ("model.safetensors", "model.json"))

    def attempt(rng):
        content = mutated(tensors, rng) if (in_tensors := rng.random() < 0.4) else tensors
        sealed = manifest.replace(*(hashlib.sha256(each).hexdigest().encode() for each in (tensors, content)))
        (folder / "model.safetensors").write_bytes(content)
        (folder / "model.json").write_bytes(sealed if in_tensors else mutated(manifest, rng))
        recognizer = Recognizer.load(folder)
        recognizer.predict(QUERIES[0])
        recognizer.base_accuracy()

    assert refusals(300, attempt) > 100


def test_fuzzed_zips_raise_only_fscil_error(tmp_path):
    content = write_zip(io.BytesIO(), {"a/Rex/1.png": PNG, "a/Fido/猫.jpg": encoded(photo(CYAN), "JPEG")}).getvalue()

    def attempt(rng):
        (tmp_path / "set.zip").write_bytes(mutated(content, rng))
        with open_collection(tmp_path / "set.zip") as collection:
            load_photos([photo.file for photo in collection.photos])

    assert refusals(1000, attempt) > 300


def test_fuzzed_split_lists_raise_only_fscil_error(tmp_path):
    train = {name: [File.in_memory(b"", f"{name}/{name}{n}.png") for n in range(3)] for name in "abc"}
    lists = {"session_1.txt": b"a/a0.png\na/a1.png\nb\\b0.png\r\n", "session_2.txt": b"c/c0.png\nc1.png\n"}

    def attempt(rng):
        changed = rng.choice(list(lists))
        for name, content in lists.items():
            (tmp_path / name).write_bytes(mutated(content, rng) if name == changed else content)
        listed_plan(train, tmp_path, ways=1, shots=2)

    assert refusals(500, attempt) > 100
