"""LRT's training step beside a plain loop: ``python -m benchmarks.train_step``. Each runs in a process of its own."""

import multiprocessing
import resource
import statistics
from concurrent.futures import ProcessPoolExecutor

import click
import numpy as np
import torch

from benchmarks.timing import seconds
from fscil_demo.model.encoders.device import choose_device
from fscil_demo.model.manifest import EncoderNames, read_manifest
from fscil_demo.paths import EMBEDDED_MODEL
from trainer.config import LrtSettings
from trainer.papers.loop import Loop, start_accelerator
from trainer.papers.lrt import LrtLearner
from trainer.papers.memory import saved_bytes
from trainer.papers.pictures import Pictures
from trainer.papers.train import LRT

_CLASSES, _PHOTOS, _PAPER_BATCH, _STEPS = 60, 40, 128, 3


def measure(plain: bool, batch: int, compiled: bool) -> str:
    """Time the step with all three losses, on noise the size of CIFAR's photos, enlarged to 224 pixels."""
    device, encoders, generator = choose_device(), LRT.encoders or EncoderNames(), torch.Generator().manual_seed(0)
    pixels = np.random.default_rng(0).integers(0, 256, (_CLASSES * _PHOTOS, 32, 32, 3), np.uint8)
    pictures = Pictures(pixels, torch.arange(len(pixels)).split(_PHOTOS), min_crop=1)
    settings, names = (
        LrtSettings(batch_size=batch, compile=compiled, precision="fp32" if plain else "auto"),
        read_manifest(EMBEDDED_MODEL).classes[:_CLASSES],
    )
    learner = LrtLearner(pictures, names, [""] * _CLASSES, encoders, settings).eval()
    torch.nn.init.normal_(learner.means)
    steps = (learner.step(views, generator, imagine=True) for views in learner.batches(generator))
    if plain:
        learner.tower.trims = False
        learner.encoder.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
        optimiser = torch.optim.SGD(learner.to(device).parameters(), 1e-8, momentum=0.9, nesterov=True)

        def work() -> object:
            loss = torch.stack([*learner(next(steps), torch.arange(batch)).values()]).sum()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            return loss.item()
    else:
        loop = Loop(learner, settings, start_accelerator(), seed=0)
        optimisers = loop.optimisers(learner.stages()[0])

        def work() -> object:
            return loop.update(next(steps), optimisers)

    time = statistics.median([seconds(work) for _ in range(1 + _STEPS)][1:])
    peak = torch.cuda.max_memory_allocated() if device.type == "cuda" else 1024 * resource.getrusage(0).ru_maxrss
    result = f"{batch / time:.2f} photos a second, peak memory {peak / 1e9:.1f} GB"
    if plain:
        return result
    whole = learner.step(
        pictures.augmented(pictures.rows[:: len(pixels) // _PAPER_BATCH][:_PAPER_BATCH], generator), generator, True
    )
    one, two = (saved_bytes(lambda n=n: learner(whole, torch.arange(n))) for n in (1, 2))  # type: ignore[misc]
    kept = (one + (two - one) * (_PAPER_BATCH - 1)) / 1e9
    return f"{result}; a batch of {_PAPER_BATCH} in one part would keep {kept:.1f} GB for its backward pass"


@click.command()
@click.option("--batch", type=click.IntRange(2, _PAPER_BATCH), help="[default: 128 on a GPU, 32 on a CPU]")
@click.option("--compile", "compiled", is_flag=True, help="With torch.compile on our side.")
def main(batch: int | None, compiled: bool) -> None:
    """The plain loop has the same losses in eager float32, and encodes all 77 tokens of every text."""
    batch = batch or (_PAPER_BATCH if choose_device().type == "cuda" else 32)
    for title, plain in (("Ours: ", False), ("Plain:", True)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            print(title, pool.submit(measure, plain, batch, compiled).result(), flush=True)


if __name__ == "__main__":
    main()
