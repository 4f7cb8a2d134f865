"""A table's file as rows of text, be it CSV, Excel or JSON."""

import contextlib
import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.inputs.collection.labels import read_text
from fscil_demo.inputs.collection.lookup import PhotoIndex
from fscil_demo.inputs.files import File

Rows = list[list[str]]

LABEL_COLUMN = re.compile(
    r"(label|class(es)?|categor(y|ies)|breed|species|tag|target|choice|diagnosis)s?(name|id|idx|index)?"
)
CORNERS = ("xmin", "ymin", "xmax", "ymax")
_SAMPLE_LINES = 2_000
_MOST_COLUMNS = limits.TAUGHT_CLASSES + 20  # one for each class, and a few more


def read_rows(file: File, index: PhotoIndex, encoding: str | None) -> Rows:
    """Of a workbook, return the sheet that names the most photos."""
    suffix = file.path.suffix.lower()
    try:
        if suffix == ".xlsx":
            try:
                sheets = list(_sheets(file))
            except Exception as error:  # openpyxl passes on those of zipfile, zlib and its XML parser
                raise ValueError(error) from error
            return max(sheets, key=lambda rows: _naming_photos(rows, index), default=[])
        text = read_text(file, encoding)
        if suffix == ".jsonl":
            return _records([*_json_lines(text)])
        if suffix == ".json":
            with contextlib.suppress(ValueError):  # most such files are not meant as labels
                return _records(json.loads(text))
            return []

        def parsed(text: str, delimiter: str) -> Rows:
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            return [row[:_MOST_COLUMNS] for row in reader if any(row)]

        # The right delimiter is the one that sets the photos' names apart.
        sample = "".join(text.splitlines(keepends=True)[:_SAMPLE_LINES])
        return parsed(text, max(",;\t| ", key=lambda delimiter: _naming_photos(parsed(sample, delimiter), index)))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, csv.Error) as error:
        if suffix == ".txt":
            return []
        raise FscilError(f"Cannot read the table {file.name} ({error}). Mend it, or save it as CSV.") from error


def _naming_photos(rows: Rows, index: PhotoIndex) -> int:
    return sum(len(row) > 1 and any(cell and index.candidates(cell) for cell in row) for row in rows)


def _sheets(file: File) -> Iterator[Rows]:
    import openpyxl  # slow to import, and seldom needed

    content = io.BytesIO(file.read(limits.LABEL_FILE_BYTES))
    if sum(entry.file_size for entry in zipfile.ZipFile(content).infolist()) > limits.LABEL_FILE_BYTES:
        raise ValueError("it is too large")
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it does not know
        for sheet in openpyxl.load_workbook(content, read_only=True, data_only=True):
            sheet.reset_dimensions()
            yield [
                ["" if cell is None else str(cell) for cell in row[:_MOST_COLUMNS]] for row in sheet.values if any(row)
            ]


def _json_lines(text: str) -> Iterator[object]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            yield from [json.loads(line)] if line.strip() else []
        except ValueError:
            raise ValueError(f"line {number} is not one JSON object") from None


def _records(content: Any) -> Rows:
    """Return JSON's list of objects as a table, or its one object of file names and labels."""
    if isinstance(content, dict):
        return [
            ["file", "label"],
            *([key, str(value)] for key, value in content.items() if isinstance(value, str | int)),
        ]
    if not isinstance(content, list):
        return []
    flat = [row for record in content if isinstance(record, dict) for row in _flattened(record)]
    titles = list(dict.fromkeys(key for row in flat for key in row))[:_MOST_COLUMNS]
    return [titles, *(["" if row.get(title) is None else str(row[title]) for title in titles] for row in flat)]


def _flattened(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a row for each of Hugging Face's ``objects``, or for each label in a list."""
    plain = {key: value for key, value in record.items() if not isinstance(value, list | dict)}
    lists = [
        key for key, value in record.items() if isinstance(value, list) and LABEL_COLUMN.fullmatch(column_key(key))
    ]
    if isinstance(objects := record.get("objects"), dict) and "bbox" in objects:
        labels: list[object] = next(
            (value for key, value in objects.items() if LABEL_COLUMN.fullmatch(column_key(key))), []
        )
        for label, (x, y, width, height) in zip(labels, objects["bbox"], strict=True):
            yield plain | {"label": label} | dict(zip(CORNERS, (x, y, x + width, y + height), strict=True))
    elif isinstance(record.get("data"), dict) and "annotations" in record:  # Label Studio's full export
        values = (result["value"] for one in record["annotations"][:1] for result in one["result"])
        yield from (row for value in values for row in _label_studio({"image": record["data"].get("image")}, value))
    elif lists:
        for label in record[lists[0]]:
            yield from _label_studio(plain, label) if isinstance(label, dict) else [plain | {lists[0]: label}]
    else:
        yield plain


def _label_studio(row: dict[str, Any], value: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Its boxes are in percent."""
    if "width" in value:
        x, y, width, height = (value[key] / 100 for key in ("x", "y", "width", "height"))
        row = row | dict(zip(CORNERS, (x, y, min(1, x + width), min(1, y + height)), strict=True))
    yield from (row | {"label": label} for key in value if key.endswith(("labels", "choices")) for label in value[key])


def column_key(title: str) -> str:
    """Return a heading without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", title.casefold())
