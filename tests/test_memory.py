"""What large input may cost in memory. Each case runs in a process of its own."""

import os
import resource
import subprocess
import sys
import zipfile

import pytest
from PIL import Image

# Peak memory in MB. ru_maxrss would start from the parent's.
PEAK = "peak = lambda: int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) // 1024\n"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def output(script, *arguments, cap=None):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (cap * 2**20, cap * 2**20))

    command, environment = [sys.executable, "-c", PEAK + script, *arguments], os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.check_output(command, text=True, preexec_fn=limit if cap else None, env=environment)


@pytest.fixture(scope="module")
def huge(tmp_path_factory):
    path = tmp_path_factory.mktemp("huge") / "grey.png"
    Image.new("I;16", (12_800, 10_000), 300).save(path, compress_level=1)
    return path


def test_eight_huge_photos_at_once_take_turns(huge):
    script = """if True:
        import sys
        from concurrent.futures import ThreadPoolExecutor
        from fscil_demo.inputs.photos import load_photo
        before = peak()
        assert {photo.size for photo in ThreadPoolExecutor(8).map(load_photo, [sys.argv[1]] * 8)} == {(328, 256)}
        print(peak() - before)"""

    assert int(output(script, huge)) < 1_100


def test_running_out_of_memory_while_decoding_is_a_plain_error(huge):
    script = """if True:
        import sys
        from fscil_demo import FscilError
        from fscil_demo.inputs import photos
        try:
            photos.load_photo(sys.argv[1])
        except FscilError as error:
            print(error)"""

    assert "grey.png: there is not enough memory" in output(script, huge, cap=250)


@pytest.mark.parametrize(("classes", "shots"), [(40, 500), (2_000, 10)])
def test_5000_photos_against_20000_taught_ones_take_under_200_mb(classes, shots):
    script = """if True:
        import sys, torch
        from fscil_demo import Recognizer
        from fscil_demo.model.method import TaughtClass
        method, (classes, shots) = Recognizer.load().method, map(int, sys.argv[1:])
        dim, text = method.embed([]).shape[1], method.base.tensors["name_texts"][0]
        learned = {"name": text, "description": 0 * text, "shift": 0 * text}
        taught = [TaughtClass(f"c{n}", "", torch.randn(shots, dim), (1,) * shots, learned) for n in range(classes)]
        recognizer, queries = Recognizer(method, taught), torch.randn(5000, dim)
        queries[-1] = taught[7].features[0]
        open("/proc/self/clear_refs", "w").write("5")
        before = peak()
        assert recognizer.predict_features(queries)[-1].label == "c7"
        print(peak() - before)"""

    assert int(output(script, str(classes), str(shots))) < 200


@pytest.mark.parametrize("entries", [1_000_000, 2_500_000])
def test_a_zip_of_millions_of_entries_is_refused_before_they_are_listed(tmp_path, entries):
    with zipfile.ZipFile(tmp_path / "one.zip", "w") as archive:
        archive.writestr("a/1.png", b"")
    content = (tmp_path / "one.zip").read_bytes()
    start, end = content.index(b"PK\x01\x02"), content.index(b"PK\x05\x06")
    listing = content[start:end] * entries  # and its own count still says one
    ending = content[end : end + 12] + len(listing).to_bytes(4, "little") + content[end + 16 :]
    (tmp_path / "many.zip").write_bytes(content[:start] + listing + ending)
    script = """if True:
        import sys
        from fscil_demo import FscilError
        from fscil_demo.inputs.tree import open_tree
        try:
            open_tree(sys.argv[1]).__enter__()
        except FscilError as error:
            print(error)"""

    assert "250,000 files" in output(script, tmp_path / "many.zip", cap=200)
