"""Where the encoders run, and at what precision."""

import os
from dataclasses import dataclass

import torch

from fscil_demo.errors import FscilError


@dataclass(frozen=True)
class DeviceSpec:
    """A device, the floats that it computes in, and whether the default image encoders use int8 instead."""

    device: torch.device
    dtype: torch.dtype
    int8: bool = False


def choose_device() -> torch.device:
    """Return the device named by ``FSCIL_DEVICE``, or else the first of CUDA, MPS and CPU that is there."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    choices = [name for name, there in present.items() if there]
    name = os.environ.get("FSCIL_DEVICE") or choices[0]
    if name not in choices:
        raise FscilError(f"FSCIL_DEVICE is {name!r}, but this machine has: {', '.join(choices)}. Choose one of those.")
    return torch.device(name)


def choose_dtype(device: torch.device) -> torch.dtype:
    """Return half precision where the hardware computes in it; emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # The first test honours torch's ATEN_CPU_CAPABILITY=avx2, which tries the float32 path on any CPU.
    avx512 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    native = avx512 and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def choose_device_spec() -> DeviceSpec:
    """Return the best place on this machine. ``FSCIL_PRECISION=float`` rules out int8."""
    precision, device = os.environ.get("FSCIL_PRECISION") or "auto", choose_device()
    if precision not in ("auto", "float"):
        raise FscilError(f"FSCIL_PRECISION is {precision!r}. Choose from: auto, float.")
    return DeviceSpec(device, choose_dtype(device), int8=device.type == "cpu" and precision == "auto")
