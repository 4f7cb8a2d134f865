"""The one training loop, on Accelerate.

Every random draw comes from the seed, the stage and the epoch. So all processes draw the same
steps and share out their rows, and a resumed run needs only the weights and its position.
"""

import itertools
import math
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import broadcast
from torch import Tensor
from torch.optim import Optimizer
from tqdm import tqdm

from fscil_demo.errors import FscilError
from fscil_demo.model.encoders.device import choose_device, choose_dtype
from trainer.config import LoopSettings
from trainer.papers.learner import Learner, Stage, Step
from trainer.papers.memory import free_bytes, rows_that_fit
from trainer.papers.run_folder import RunFolder

_DAY = 86_400
_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}
# As the allocators of the CPU (on Unix and on Windows), MPS, CUDA's runtime, cuBLAS and cuDNN put it.
_OUT_OF_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory|_STATUS_ALLOC_FAILED")
_WARM_UP_STEPS = 100  # or a tenth of a short stage


def start_accelerator() -> Accelerator:
    """Join the other processes that ``torchrun`` started, if any, and choose the device."""
    torch.backends.cudnn.benchmark = True
    return Accelerator(
        cpu=choose_device().type == "cpu",
        mixed_precision="no",  # Accelerate would fix it for the whole process, so each loop has its own
        # Each stage and each ablation leaves some parameters out.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)],
    )


def _use_device(device: torch.device) -> None:
    """A new thread starts on the first GPU, and would take some of its memory to pin its own."""
    if device.type == "cuda":
        torch.cuda.set_device(device)


class Loop:
    """Trains a learner through its stages."""

    def __init__(self, learner: Learner, settings: LoopSettings, accelerator: Accelerator, seed: int) -> None:
        self.learner, self._settings, self._accelerator, self._seed = learner, settings, accelerator, seed
        learner.eval().to(memory_format=torch.channels_last)
        if settings.compile:
            learner.encoder.compile()
        self._network = accelerator.prepare(learner)
        device, dtype = accelerator.device, _DTYPES.get(settings.precision) or choose_dtype(accelerator.device)
        if dtype == torch.float16 and device.type != "cuda":
            raise FscilError("The setting precision=fp16 needs a CUDA GPU. Choose from: auto, bf16, fp32.")
        self._autocast = nullcontext if dtype == torch.float32 else partial(torch.autocast, device.type, dtype)
        self._scaler = torch.GradScaler(enabled=dtype == torch.float16)
        self._micro_batch = settings.micro_batch or 0

    def run(self, folder: RunFolder, state: dict[str, Any] | None) -> None:
        """Train from the start, or from a checkpoint's state."""
        stages = self.learner.stages()
        if state:
            self.learner.load_state_dict(state["parts"][0])
            self._say(f"Resuming from step {state['done']:,}.")
        done, first = state["done"] if state else 0, 0
        total, quiet = sum(stage.epochs * stage.steps for stage in stages), not self._accelerator.is_main_process
        with tqdm(total=total, initial=done, unit="step", smoothing=0.02, disable=quiet) as bar:
            for number, stage in enumerate(stages):
                last = first + stage.epochs * stage.steps
                if max(done, first) < last:
                    try:
                        self._run_stage(number, stage, first, state if done > first else None, folder, bar)
                    except (RuntimeError, MemoryError) as error:
                        raise self._explained(error) from error
                first = last

    def optimisers(self, stage: Stage) -> list[Optimizer]:
        """Return one for each of the stage's groups that has something to train."""
        settings, optimisers = self._settings, list[Optimizer]()
        for group in stage.groups:
            if trained := [parameter for parameter in group.parameters if parameter.requires_grad]:
                sgd = partial(torch.optim.SGD, momentum=settings.momentum, nesterov=True)
                make: Any = sgd if group.optimiser == "sgd" else torch.optim.AdamW
                # If the scaler skips its first step, fused SGD goes on with uninitialised momentum.
                fused = make is not sgd or not self._scaler.is_enabled()
                optimisers.append(make(trained, group.rate, weight_decay=settings.weight_decay, fused=fused))
        return optimisers

    def begin_epoch(self, stage: Stage, epoch: int) -> None:
        """Let the stage set its parameters. All processes take the first one's, since GPUs round differently."""
        with self._autocast():
            stage.before_epoch(epoch)
        broadcast([*self.learner.state_dict().values()])

    def gradients(self, step: Step) -> dict[str, float]:
        """Add the whole step's gradients to the parameters, whatever the processes. Returns its losses."""
        accelerator = self._accelerator
        if step.rows < accelerator.num_processes:
            raise FscilError(f"A step of {step.rows} photos cannot be shared out. Use fewer processes.")
        own = self._own_rows(step)
        chunks = own.tensor_split(math.ceil(len(own) / (self._micro_batch or len(own))))
        totals: Counter[str] = Counter()
        for rows in chunks:
            with nullcontext() if rows is chunks[-1] else accelerator.no_sync(self._network):
                with self._autocast():
                    losses = {name: loss * len(rows) / step.rows for name, loss in self._network(step, rows).items()}
                total = torch.stack([*losses.values()]).sum() * accelerator.num_processes  # they take the mean
                accelerator.backward(self._scaler.scale(total))
            totals.update({name: loss.detach() for name, loss in losses.items()})
        return dict(zip(totals, accelerator.reduce(torch.stack([*totals.values()])).tolist(), strict=True))  # type: ignore[list-item]

    def update(self, step: Step, optimisers: Sequence[Optimizer], factor: float = 1) -> dict[str, float]:
        """Take one step, at ``factor`` times the optimisers' rates. Returns its losses."""
        losses = self.gradients(step)
        if not math.isfinite(sum(losses.values())):
            raise FscilError("The loss is no longer a number. Lower the rates with --set, or use precision=fp32.")
        for optimiser in optimisers:
            (group,) = optimiser.param_groups
            group["lr"] = factor * optimiser.defaults["lr"]
            self._scaler.unscale_(optimiser)
            # Each alone, or the encoder's far larger gradient would shrink the head's to nothing.
            torch.nn.utils.clip_grad_norm_(group["params"], self._settings.clip_norm)
            self._scaler.step(optimiser)
        self._scaler.update()
        self.learner.zero_grad()
        return losses

    def _run_stage(
        self, number: int, stage: Stage, first: int, state: dict[str, Any] | None, folder: RunFolder, bar: Any
    ) -> None:
        optimisers, steps = self.optimisers(stage), stage.epochs * stage.steps
        stateful: list[Any] = [self.learner, self._scaler, *optimisers]
        for part, saved in zip(stateful, state["parts"] if state else (), strict=False):
            if saved:  # a scaler saves nothing where float16 was not used
                part.load_state_dict(saved)
        self._micro_batch = self._settings.micro_batch or (state["micro_batch"] if state else self._fitting(stage))
        start, saved_at = state["done"] - first if state else 0, time.monotonic()
        for index, step in enumerate(self._steps(number, stage, start), start):
            began, epoch, done = time.monotonic(), index // stage.steps + 1, first + index + 1
            warm_up = min(1, (index + 1) / (1 + min(_WARM_UP_STEPS, steps // 10)))
            losses = self.update(step, optimisers, warm_up * stage.decay(index / stage.steps))
            seconds = time.monotonic() - began
            speed = {"rate": optimisers[-1].param_groups[0]["lr"], "images_per_second": step.images / seconds}
            folder.log(stage.name, epoch, done, losses | speed)
            bar.set_description(f"{stage.name} {epoch}/{stage.epochs}, loss {sum(losses.values()):.3f}", refresh=False)
            bar.update()
            if index == start + 1:  # the first step also compiles and tunes kernels
                self._warn_if_long(seconds * (bar.total - done))
            if time.monotonic() - saved_at >= self._settings.checkpoint_seconds or index + 1 == steps:
                parts = [part.state_dict() for part in stateful]
                folder.save({"done": done, "micro_batch": self._micro_batch, "parts": parts})
                saved_at = time.monotonic()

    def _steps(self, number: int, stage: Stage, start: int) -> Iterator[Step]:
        for epoch in range(start // stage.steps, stage.epochs):
            skipped = max(0, start - epoch * stage.steps)
            if not skipped:
                self.begin_epoch(stage, epoch)
            generator = torch.Generator().manual_seed(hash((self._seed, number, epoch)))
            yield from self._prefetched(itertools.islice(stage.draw(generator), skipped, None))

    def _prefetched(self, steps: Iterator[Step]) -> Iterator[Step]:
        """While one step runs, another thread reads the next one's photos."""
        pictures, device = self.learner.pictures, self.learner.device
        with ThreadPoolExecutor(1, initializer=_use_device, initargs=(device,)) as reader:
            started = (
                (step, reader.submit(pictures.fetch, step.photos(self._own_rows(step)), device)) for step in steps
            )
            upcoming = next(started, None)
            while upcoming:
                (step, fetched), upcoming = upcoming, next(started, None)
                with pictures.using(fetched.result(), device):
                    yield step

    def _own_rows(self, step: Step) -> Tensor:
        return torch.arange(step.rows).tensor_split(self._accelerator.num_processes)[self._accelerator.process_index]

    def _fitting(self, stage: Stage) -> int:
        free = free_bytes(self.learner.device, int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
        step = next(stage.draw(torch.Generator()))
        with torch.compiler.set_stance("force_eager"), self._autocast():
            rows = rows_that_fit(self.learner, step, free)
        if rows * self._accelerator.num_processes < step.rows:
            self._say(f"To fit in memory, each step of {step.rows} runs in parts of {rows}. The result is the same.")
        return rows

    def _warn_if_long(self, seconds: float) -> None:
        if seconds > _DAY:
            self._say(
                f"Warning: on this machine the run will take about {seconds / _DAY:.1f} days. "
                "To shorten it, use a GPU, --epochs, --photos-per-class or --set image_size=128."
            )

    def _explained(self, error: Exception) -> Exception:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or _OUT_OF_MEMORY.search(str(error)):
            return FscilError(
                f"Out of memory. Add --set micro_batch={max(1, self._micro_batch // 2)}, which gives the same "
                "result and resumes this run; or start again with a lower image_size."
            )
        raise error

    def _say(self, message: str) -> None:
        if self._accelerator.is_main_process:
            tqdm.write(message, sys.stderr)
