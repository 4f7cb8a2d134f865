"""The default image encoders as int8 in ONNX Runtime, which is their fastest form on a CPU."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE, STDOUT

import numpy as np
import onnxruntime
import torch
from torch import Tensor
from tqdm import tqdm

from fscil_demo.errors import FscilError
from fscil_demo.paths import PACKAGE, cache_folder

STAGE_DONE, _STAGES = "stage done", 4  # the line by which quantise.py reports, and how often
_VERSION = 2  # raise it when quantise.py would write something else
# Two towers side by side are as quick as each on all cores in turn, and lose nothing when a core is busy.
_THREADS_PER_LANE = min(4, max(1, torch.get_num_threads() // 2))
# One queue for all visitors: they take turns, and do not fight over the cores.
_LANES = ThreadPoolExecutor(torch.get_num_threads() // _THREADS_PER_LANE)


def weight_bits() -> int:
    """Return 7 on an x86 CPU without VNNI, which adds pairs of products in 16 bits and would overflow with 8."""
    has = torch.cpu.get_capabilities()
    # torch's ATEN_CPU_CAPABILITY=avx2 tries the 7-bit weights on any CPU.
    vnni = (has.get("avx512_vnni") or has.get("avx_vnni")) and os.environ.get("ATEN_CPU_CAPABILITY") != "avx2"
    return 7 if has["architecture"] == "x86_64" and not vnni else 8


def converted_file(kind: str, name: str, download: Callable[[], object]) -> Path:
    """Return the encoder's int8 file, converting it first if that has never been done."""
    bits = weight_bits()
    path = cache_folder().resolve() / "int8" / f"{name.replace('/', '-')}-{bits}bit-{_VERSION}.onnx"
    if not path.is_file():
        download()
        command = [sys.executable, "-m", "fscil_demo.model.encoders.quantise", kind, name, str(bits), str(path)]
        bar, last = tqdm(desc=f"Converting {name} for this CPU, once", total=_STAGES, unit="stage"), ""
        utf_8 = os.environ | {"PYTHONIOENCODING": "utf-8"}  # a pipe on Windows has a code page that lacks most text
        process = subprocess.Popen(
            command, cwd=PACKAGE.parent, env=utf_8, stdout=PIPE, stderr=STDOUT, encoding="utf-8", errors="replace"
        )
        with process, bar:
            for last in process.stdout or ():
                bar.update(last.strip() == STAGE_DONE)
        if process.returncode:
            reason = last.strip() if process.returncode > 0 else "it was stopped, perhaps for lack of memory"
            raise FscilError(f"Cannot convert {name} ({reason}). Set FSCIL_PRECISION=float to run without that.")
    return path


def open_session(path: Path) -> tuple[int, Callable[[Tensor], Iterable[Tensor]]]:
    """Return the encoder's image size, and its ``ImageTower.start``."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = _THREADS_PER_LANE
    # Else one tower's idle threads would spin on the cores that the next tower needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    onnxruntime.disable_telemetry_events()
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors have no common base
        raise FscilError(f"The converted encoder {path} is damaged. Delete it, and it will be made again.") from error

    def one(pixels: np.ndarray) -> Tensor:
        return torch.from_numpy(session.run(None, {"pixels": np.ascontiguousarray(pixels[None])})[0])

    return int(session.get_modelmeta().custom_metadata_map["size"]), lambda pixels: _LANES.map(one, pixels.numpy())
