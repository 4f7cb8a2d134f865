"""Rate limits."""

import threading
import time


class RateLimit:
    """For each key, a bucket that holds ``amount`` and refills in ``seconds``."""

    def __init__(self, amount: float, seconds: float = 60) -> None:
        self._cost, self._seconds = seconds / amount, seconds
        self._full_at: dict[str, float] = {}
        self._lock, self._tidied = threading.Lock(), time.monotonic()

    def take(self, amount: float = 1, key: str = "") -> bool:
        """Take this much if it is there."""
        with self._lock:
            now = time.monotonic()
            full_at = max(now, self._full_at.get(key, now)) + amount * self._cost
            if full_at - now > self._seconds * (1 + 1e-9):
                return False
            if now > self._tidied + self._seconds:  # a bucket that is full again needs no entry
                self._full_at, self._tidied = {other: at for other, at in self._full_at.items() if at > now}, now
            self._full_at[key] = full_at
            return True
