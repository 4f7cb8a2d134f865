"""How many rows of a step fit in memory at once."""

from collections.abc import Callable
from pathlib import Path

import psutil
import torch
from torch import Tensor, nn

from trainer.papers.learner import Step

_USABLE = 0.6  # the rest is for the backward pass's own buffers, and for fragmentation
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def saved_bytes(work: Callable[[], object]) -> int:
    """Return the size of what a forward pass keeps for its backward pass."""
    storages: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        work()
    return sum(storages.values())


def rows_that_fit(network: nn.Module, step: Step, free: int) -> int:
    """Return the largest micro-batch for ``free`` bytes, from trials with one row and with two."""
    if step.rows < 2:
        return 1
    one, two = (saved_bytes(lambda n=n: network(step, torch.arange(n))) for n in (1, 2))  # type: ignore[misc]
    gradients_and_momentum = 2 * sum(parameter.nbytes for parameter in network.parameters())
    return max(1, min(step.rows, 1 + int((_USABLE * free - gradients_and_momentum - one) / max(1, two - one))))


def free_bytes(device: torch.device, neighbours: int) -> int:
    """Return the memory that this process may take, with ``neighbours`` processes in all on its machine."""
    if device.type == "cuda":
        return (
            torch.cuda.mem_get_info(device)[0]
            + torch.cuda.memory_reserved(device)
            - torch.cuda.memory_allocated(device)
        )
    free = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.is_file() and (limit := _CONTAINER_LIMIT.read_text("ascii").strip()).isdigit():
        free = min(free, int(limit) - neighbours * psutil.Process().memory_info().rss)
    return free // neighbours
