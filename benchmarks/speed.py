"""Times every feature through every interface, each beside its baseline: ``python -m benchmarks.speed``."""

import os
import tempfile
from pathlib import Path

import click
import torch

from benchmarks import speed_local, speed_served
from benchmarks.timing import Inputs
from fscil_demo.cli.command import FOLDER, PlainErrors
from fscil_demo.model.encoders.device import choose_device_spec
from fscil_demo.paths import EXAMPLES

PARTS = {
    "python": speed_local.python,
    "scale": speed_local.scale,
    "cli": speed_local.command_line,
    "http": speed_served.http,
    "page": speed_served.page,
}


@click.command(cls=PlainErrors)
@click.argument("photos", type=FOLDER, default=EXAMPLES)
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True)
def main(photos: Path, only: tuple[str, ...]) -> None:
    """Time the app on the photos in the folder PHOTOS, at any depth."""
    print(f"{torch.cpu.get_capabilities()['cpu_name']}, {torch.get_num_threads()} threads, {choose_device_spec()}")
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs.of(photos, Path(scratch))
        for name in only or PARTS:
            os.environ["FSCIL_HOME"] = f"{scratch}/{name}"
            PARTS[name](inputs)


if __name__ == "__main__":
    main()
