"""Labels in a table, as a spreadsheet, Kaggle, Roboflow or Hugging Face writes it."""

import re
from collections.abc import Sequence

from fscil_demo import limits
from fscil_demo.errors import FscilError, UnclearError
from fscil_demo.inputs.collection.folders import describe
from fscil_demo.inputs.collection.labels import Choices, Label, Mark, Reading, split_in, split_of
from fscil_demo.inputs.collection.lookup import PhotoIndex, class_list
from fscil_demo.inputs.collection.rows import CORNERS, LABEL_COLUMN, Rows, column_key, read_rows
from fscil_demo.inputs.files import File
from fscil_demo.inputs.photos import SUFFIXES
from fscil_demo.inputs.tree import Tree

_FILE = re.compile(r"(image|img|photo|picture|file)?(file)?(names?|paths?|ids?|url)?")
_SPLIT = re.compile(r"split|(sub|data)?set|partition|phase")
_MEASURE = re.compile(r"\d+[-/.,:][\d/.,: T-]*[1-9][\d/.,: T-]*")  # a date, a time or a fraction
_NO_LABEL = {"", "na", "n/a", "#n/a", "nan", "null"}
_TRUTH = {"0": False, "0.0": False, "false": False, "": False, "1": True, "1.0": True, "true": True}


def read_tables(tree: Tree, index: PhotoIndex, choices: Choices) -> Reading | None:
    """Read every table that names photos of the tree. A sample of a competition's answers is no such table."""
    reading, problems = Reading("", ""), list[FscilError]()
    for file in tree.named(".csv", ".tsv", ".txt", ".xlsx", ".jsonl", ".json"):
        chosen = choices.labels == file.name
        if chosen or not (re.search("submission", file.name, re.IGNORECASE) or _beside_its_photo(file, index)):
            part = Reading(file.name, "", used=[file])
            try:
                _Table(file, read_rows(file, index, choices.encoding), index).read_into(part, tree, choices)
            except FscilError as error:
                problems.append(error)
                reading.skipped.append((file.name, str(error).partition("\n")[0].rstrip(".")))
                reading.used.append(file)
                continue
            if part.labels and chosen and not split_of(file.name):
                return part
            if part.labels:
                _merge(reading, part, choices)
    if problems and not reading.labels:
        raise problems[0]
    return reading if reading.labels else None


def _beside_its_photo(file: File, index: PhotoIndex) -> bool:
    """A caption or an annotation of one photo is no table, and there may be thousands."""
    return file.path.suffix.lower() in (".txt", ".json") and bool(index.candidates(file.path.stem))


def _merge(whole: Reading, part: Reading, choices: Choices) -> None:
    """Tables add up where they label different photos, as one for each split does."""
    earlier, later = ({(label.file, label.text) for label in each.labels} for each in (whole, part))
    both = {file for file, _ in earlier} & {file for file, _ in later}
    if any(file in both for file, _ in earlier ^ later):
        if choices.labels in (whole.source, part.source):
            vars(whole).update(vars(part) if choices.labels == part.source else {})
            return
        options = {each.source: describe([label.text for label in each.labels]) for each in (whole, part)}
        raise UnclearError(f"{whole.source} and {part.source} disagree. Which has the classes?", "labels", options)
    whole.source, whole.how = whole.source or part.source, whole.how or part.how
    whole.guessed |= part.guessed
    whole.labels += part.labels
    whole.used += part.used
    whole.skipped += part.skipped


class _Table:
    """Its column of photos is the one that names the most of them. Its heading is found above the first."""

    def __init__(self, file: File, rows: Rows, index: PhotoIndex) -> None:
        self._file, self._index = file, index
        width = max(map(len, rows), default=0)
        if width * len(rows) > limits.TABLE_CELLS:
            raise FscilError(
                f"{file.name} has over {limits.TABLE_CELLS:,} cells. Keep only the columns of photos and labels."
            )
        rows = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows if row]
        named = [{row[c] for row in rows if row[c] and index.candidates(row[c])} for c in range(width)]
        with_suffix = [any(cell.lower().endswith(SUFFIXES) for cell in cells) for cells in named]
        surest = max(range(width), key=lambda c: (with_suffix[c], len(named[c])), default=0)
        first = next((n for n, row in enumerate(rows) if row[surest] in named[surest]), len(rows))
        above = [n for n in range(first) if not any(cell.lower().endswith(SUFFIXES) for cell in rows[n])]

        def likeness_to_a_heading(n: int) -> tuple[int, int]:
            return any(LABEL_COLUMN.fullmatch(column_key(cell)) for cell in rows[n]), sum(map(bool, rows[n]))

        heading = max(above, key=likeness_to_a_heading, default=-1)
        titles = rows[heading] if heading >= 0 else [""] * width
        self._titles = [title or f"column {c + 1}" for c, title in enumerate(titles)]
        self._keys = [column_key(title) for title in titles]
        self._rows = [row for row in rows[heading + 1 :] if any(row) and row != titles]

        def likeness_to_photos(c: int) -> tuple[bool, bool, int]:
            return with_suffix[c], bool(self._keys[c] and _FILE.fullmatch(self._keys[c])), len(named[c])

        most = max(map(len, named), default=0)
        self._photos = max((c for c in range(width) if 2 * len(named[c]) > most), key=likeness_to_photos, default=None)

        # Any column of small numbers "names" the photos 1.jpg and 2.jpg, so then some heading must bear it out.
        numbers = self._photos is not None and all(cell.isdecimal() for cell in named[self._photos])
        if numbers and not any(key and (_FILE.fullmatch(key) or LABEL_COLUMN.fullmatch(key)) for key in self._keys):
            self._photos = None

    def read_into(self, reading: Reading, tree: Tree, choices: Choices) -> None:
        """Add each row's label. A table that names no photo, or has no other column, adds none."""
        if self._photos is None or not (columns := self._label_columns(choices.column)):
            return
        one = columns[0] if len(columns) == 1 else None
        reading.how = (
            f"the columns of {self._file.name}"
            if one is None
            else f'the column "{self._titles[one]}" of {self._file.name}'
        )
        reading.guessed = one is not None and not choices.column and not LABEL_COLUMN.fullmatch(self._keys[one])
        names = self._names_of_numbers(one, tree, reading, choices.encoding)
        splits = next((c for c in self._others() if self._is_split(c)), None)
        for row in self._rows:
            texts = [self._titles[c] for c in columns if _TRUTH[row[c].lower()]] if one is None else [row[one]]
            texts = [names.get(text, text) for text in map(_whole, texts) if text.lower() not in _NO_LABEL]
            split = "" if splits is None else row[splits]
            if photo := row[self._photos] and self._index.find(row[self._photos], self._file, [split, *texts]):
                split_name = split_of(split) or split_in(photo, self._file)
                reading.labels += [Label(photo, text, split_name, self._mark(row)) for text in texts]
            elif row[self._photos]:
                reading.skipped.append((row[self._photos], f"listed in {self._file.name}, but not there"))

    def _others(self) -> list[int]:
        return [c for c in range(len(self._keys)) if c != self._photos and any(row[c] for row in self._rows)]

    def _values(self, column: int) -> list[str]:
        return [row[column] for row in self._rows if row[column]]

    def _is_split(self, column: int) -> bool:
        return bool(_SPLIT.fullmatch(self._keys[column])) and any(map(split_of, {*self._values(column)}))

    def _label_columns(self, wanted: str | None) -> list[int]:
        """Return the column of labels, or a column of ones and zeros for each class."""
        unfit = (*CORNERS, "width", "height")
        others = [c for c in self._others() if not self._is_split(c) and self._keys[c] not in unfit]
        if wanted is not None:
            if chosen := [c for c in others if self._titles[c].casefold() == wanted.casefold()]:
                return chosen[:1]
            question = f'{self._file.name} has no column "{wanted}". Which names the classes?'
        else:
            usual = [c for c in others if LABEL_COLUMN.fullmatch(self._keys[c])]
            ticks = [c for c in others if self._keys[c] and all(row[c].lower() in _TRUTH for row in self._rows)]
            if len(ticks) > 1 and all(c in ticks or not self._keys[c] for c in others):
                return ticks
            if not usual and any(LABEL_COLUMN.fullmatch(key) for key in self._keys):  # it is there, and empty
                return []
            others = [c for c in others if c in usual or not all(map(_MEASURE.fullmatch, self._values(c)))]
            likely = usual or [c for c in others if self._keys[c] not in ("text", "caption", "prompt")]
            # Under any other heading, values that never repeat may be checksums or captions as well as classes.
            repeats = any(len({*self._values(c)}) < len(self._values(c)) for c in likely)
            if not usual and not repeats and not any(self._keys):
                return []
            in_words = [c for c in likely if not all(_whole(value).isdecimal() for value in self._values(c))]
            if (
                (usual or repeats) and len(in_words) == 1 and all(self._agree(in_words[0], c) for c in likely)
            ):  # a name beside its number
                return in_words
            if len(likely) < 2 and (usual or repeats):
                return likely
            others, question = likely, f"Which column of {self._file.name} names the classes?"
        if not others:
            return []
        raise UnclearError(question, "column", {self._titles[c]: describe(self._values(c)) for c in others[:20]})

    def _agree(self, one: int, other: int) -> bool:
        pairs = {(row[one], row[other]) for row in self._rows}
        return len(pairs) == len({first for first, _ in pairs}) == len({second for _, second in pairs})

    def _names_of_numbers(
        self, column: int | None, tree: Tree, reading: Reading, encoding: str | None
    ) -> dict[str, str]:
        """Only numbers that start at 0 surely count as a list of classes does."""
        values = set() if column is None else {*map(_whole, self._values(column))}
        if "0" in values and (found := class_list(tree, self._file, encoding)):
            names = {str(number): name for number, name in found[1].items()}
            if values <= names.keys():
                reading.used.append(found[0])
                return names
        return {}

    def _mark(self, row: Sequence[str]) -> Mark | None:
        cells = dict(zip(self._keys, row, strict=True))
        if not all(cells.get(key) for key in CORNERS):
            return None
        try:
            corners = tuple(float(cells[key].replace(",", ".")) for key in CORNERS)
            size = (
                (float(cells["width"]), float(cells["height"])) if cells.get("width") and cells.get("height") else None
            )
        except ValueError:
            raise FscilError(f"{self._file.name} has a box that is not four numbers: {', '.join(row)}") from None
        return Mark(corners, max(corners) <= 1, size)


def _whole(value: str) -> str:
    """pandas writes whole numbers with ".0" in a column that has a gap."""
    return value.removesuffix(".0") if value.removesuffix(".0").isdecimal() else value
