"""A share of memory that threads take turns to use."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Budget:
    """So many bytes. No one gets more than ``most``, so that small jobs can pass a queue of large ones."""

    def __init__(self, total: int, most: int) -> None:
        self._free, self._most, self._changed = total, most, threading.Condition()

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        """Wait until this much is free, and keep it until the block ends."""
        size = min(size, self._most)
        with self._changed:
            self._changed.wait_for(lambda: self._free >= size)
            self._free -= size
        try:
            yield
        finally:
            with self._changed:
                self._free += size
                self._changed.notify_all()
