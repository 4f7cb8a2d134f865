"""Which classes and photos each session gets: from the standard lists, or drawn by seed."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from fscil_demo.errors import FscilError
from fscil_demo.evaluation.sampling import draw_shots, in_sessions
from fscil_demo.inputs.files import File
from trainer.data.classes import Classes, read_lines, require_photos


@dataclass(frozen=True)
class Plan:
    """The base session's photos, and the later sessions of each run."""

    base: Classes
    runs: list[list[Classes]]

    def shots(self) -> list[File]:
        """Return every photo that some later session teaches from."""
        return [file for run in self.runs for session in run for files in session.values() for file in files]

    def with_shots(self, shots: int) -> "Plan":
        """Return the plan with only the first shots of each new class."""
        return Plan(self.base, [[{n: files[:shots] for n, files in each.items()} for each in run] for run in self.runs])


def drawn_plan(train: Classes, base_names: Sequence[str], ways: int, shots: int, seeds: Sequence[int]) -> Plan:
    """New classes come in the data set's order."""
    new = {name: files for name, files in train.items() if name not in base_names}
    require_photos(new, shots, "training photo")
    runs = [{name: draw_shots(files, name, seed)[:shots] for name, files in new.items()} for seed in seeds]
    return Plan({name: train[name] for name in base_names if name in train}, [_sessions(run, ways) for run in runs])


def listed_plan(train: Classes, splits: Path, ways: int, shots: int) -> Plan:
    """Follow ``session_1.txt``, ``session_2.txt`` and so on, which list file names or CIFAR's row numbers."""
    known: dict[str, list[tuple[str, File]]] = {}
    for name, files in train.items():
        for file in files:
            known.setdefault(_key(file.path.name), []).append((name, file))
    lists = list(itertools.takewhile(Path.is_file, (splits / f"session_{n}.txt" for n in itertools.count(1))))
    if len(lists) < 2:
        raise FscilError(f"{splits} needs session_1.txt, session_2.txt and so on, for the base and each later session.")
    base, new = _listed(lists[:1], known), _listed(lists[1:], known)
    if both := base.keys() & new.keys():
        raise FscilError(f'The lists in {splits} put "{min(both)}" in the base session and in a later one.')
    require_photos(new, shots, "listed photo")
    base = {name: sorted(base[name], key=lambda file: file.path.name) for name in train if name in base}
    return Plan(base, [_sessions({name: files[:shots] for name, files in new.items()}, ways)])


def _listed(lists: Sequence[Path], known: dict[str, list[tuple[str, File]]]) -> Classes:
    classes: Classes = {}
    for path in lists:
        lines = read_lines(path)
        if not lines:
            raise FscilError(f"{path} is empty. Copy the list again.")
        for line in lines:
            listed = PureWindowsPath(line)  # reads both kinds of slash
            found = known.get(_key(listed.name), [])
            if len(found) > 1:
                found = [(name, file) for name, file in found if file.path.parent.name == listed.parent.name]
            if len(found) != 1:
                raise FscilError(
                    f"{path} lists {line}, which does not name one training photo. The standard lists fit only the "
                    "official files; leave out --splits to draw the shots by seed."
                )
            classes.setdefault(found[0][0], []).append(found[0][1])
    return classes


def _key(file_name: str) -> str:
    return Path(file_name).stem.lstrip("0")


def _sessions(new: Classes, ways: int) -> list[Classes]:
    if not new:
        raise FscilError("Every class is a base class, so there is nothing to teach. Add classes to the data.")
    return [dict(session) for session in in_sessions(list(new.items()), ways)]
