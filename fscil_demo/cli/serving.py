"""The commands that run the page, here or on a Space."""

import os
import tempfile
from pathlib import Path
from typing import Any

import click

from fscil_demo.cli.command import FOLDER, PlainErrors
from fscil_demo.cli.options import (
    check_workspace_name,
    examples_option,
    exported_workspace,
    model_option,
    workspace_option,
)


@click.command(cls=PlainErrors)
@model_option
@workspace_option
@click.option("--host", envvar="GRADIO_SERVER_NAME", help="Address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(1, 65535), envvar="GRADIO_SERVER_PORT", help="[default: 7860, or the next]")
@click.option("--share", is_flag=True, help="Make a public link. Each browser gets its own workspace.")
@examples_option
@click.option("--start-from", type=FOLDER, metavar="FILE", help="An export whose classes every new visitor gets.")
def serve(**options: Any) -> None:
    """Start the app, and print its address."""
    if os.environ.get("SPACES_ZERO_GPU"):
        import fscil_demo.sharing.zero_gpu  # noqa: F401  (before anything imports torch)
    from fscil_demo.ui.launch import run

    run(**options)


@click.command(cls=PlainErrors)
def examples() -> None:
    """Download a pack of real photos for the page to offer."""
    from tqdm import tqdm

    from fscil_demo.inputs.examples import download

    folder, credit = download(lambda files: tqdm(files, "Downloading", unit="photo"))
    click.echo(f"The photos are in {folder}, and the page offers them from its next start.\n{credit}")


@click.command(cls=PlainErrors)
@click.argument("space", metavar="USER/NAME")
@click.option("--hardware", type=click.Choice(["cpu", "zerogpu"]), default="cpu", show_default=True)
@click.option("--bucket", metavar="USER/NAME", help="Keep visitors' history in this private bucket.")
@click.option("--private", is_flag=True, help="Make the Space private.")
@click.option("--dry-run", type=FOLDER, metavar="DIR", help="Write the Space's files here, and upload nothing.")
@model_option
@click.option(
    "--workspace", callback=check_workspace_name, metavar="NAME", help="Publish its classes for visitors to start with."
)
@examples_option
def deploy(
    space: str,
    hardware: str,
    bucket: str | None,
    private: bool,
    dry_run: Path | None,
    model: Path,
    workspace: str | None,
    examples: tuple[Path, ...],
) -> None:
    """Create or update a Hugging Face Space."""
    from fscil_demo.inputs.examples import load_packs
    from fscil_demo.sharing.space import Space, check_hub_name

    if bucket is not None:
        check_hub_name(bucket, "bucket")
    start = exported_workspace(model, workspace) if workspace else None
    described = Space(space, hardware, model, load_packs(examples), start)
    with tempfile.TemporaryDirectory() as scratch:
        described.write(dry_run or Path(scratch))
        click.echo(f"Wrote {dry_run}" if dry_run else f"Deployed {described.upload(Path(scratch), bucket, private)}")
