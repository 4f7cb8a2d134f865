"""A run's folder: its settings, its metrics and, until it ends, its checkpoint."""

import csv
import json
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from fscil_demo.errors import FscilError
from fscil_demo.paths import writing
from trainer.outputs import CHECKPOINT_FILE, SETTINGS_FILE

METRICS_FILE = "metrics.csv"
_COLUMNS = ("stage", "epoch", "step", "metric", "value")
_FREE_TO_CHANGE = ("micro_batch", "compile", "checkpoint_seconds")


class RunFolder:
    """Every process reads it, and only the first writes."""

    def __init__(self, path: Path, writes: bool) -> None:
        self.path, self._writes = path, writes

    def begin(self, record: Mapping[str, Any]) -> dict[str, Any] | None:
        """Return the checkpoint of this same run, if the folder has one. Another run's folder is refused."""
        settings, checkpoint = self.path / SETTINGS_FILE, self.path / CHECKPOINT_FILE
        record = json.loads(json.dumps(record))
        try:
            earlier = json.loads(settings.read_bytes()) if settings.exists() else record
            changed = [name for name in record if name not in _FREE_TO_CHANGE and record[name] != earlier[name]]
            state = torch.load(checkpoint, "cpu", weights_only=True) if checkpoint.exists() else None
        except (OSError, ValueError, LookupError, TypeError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise FscilError(f"The unfinished run in {self.path} is damaged. Give --out a new folder.") from error
        if changed:
            raise FscilError(
                f"{self.path} holds an unfinished run that differs in: {', '.join(changed)}. "
                "Repeat its command to resume it, or give --out a new folder."
            )
        if self._writes:
            with writing(settings) as partial:
                partial.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
            with writing(self.path / METRICS_FILE, atomic=False) as metrics, metrics.open("a") as file:
                file.truncate(min(file.tell(), state["metrics_bytes"] if state else 0))  # those steps come again
            if not state:
                self._append([_COLUMNS])
        return state

    def log(self, stage: str, epoch: int, step: int, metrics: Mapping[str, float]) -> None:
        """Append one step's metrics."""
        if self._writes:
            self._append([(stage, epoch, step, name, f"{value:.6g}") for name, value in metrics.items()])

    def save(self, state: Mapping[str, Any]) -> None:
        """Replace the checkpoint, whole or not at all."""
        if self._writes:
            with writing(self.path / CHECKPOINT_FILE) as partial, partial.open("wb") as file:
                torch.save({**state, "metrics_bytes": (self.path / METRICS_FILE).stat().st_size}, file)

    def _append(self, rows: list[Any]) -> None:
        with writing(self.path / METRICS_FILE, atomic=False) as path, path.open("a", newline="") as file:
            csv.writer(file).writerows(rows)
