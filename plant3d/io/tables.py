"""Small tables that people keep in spreadsheets."""

import csv
import io
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import pandas as pd

from plant3d.errors import InputError
from plant3d.io.outputs import atomic_path
from plant3d.io.spreadsheet import escape, unescape

MOST_BYTES, MOST_TITLE_LINES = 200_000_000, 1000
GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")  # a thousand and more, or three decimals
SUMMARY = re.compile(r"\s*(grand total|totals?|sum|mean|average|median)\s*:?\s*", re.IGNORECASE)
UNIT = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]$")
WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,10}")  # a spreadsheet gives these back as they were


def read_table(path: Path, key: str, aliases: Sequence[str] = ()) -> list[dict[str, str]]:
    """Rows as text by column name, in lower case and with `_` for spaces, without totals or a blank `key`.

    The header is the first line that names the column `key`, or one of its `aliases`; `<key> name` tells which.
    A unit in brackets is cut from a column's name, and kept under `<name> unit`.
    """
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(
                f"{path} has over {MOST_BYTES // 10**6} MB. Check that it is the table you meant."
            )
        return _rows(path, key, aliases)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a table in UTF-8 text. Save it as 'CSV UTF-8'.") from error


def _rows(path: Path, key: str, aliases: Sequence[str]) -> list[dict[str, str]]:
    lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    for start, line in enumerate(lines[:MOST_TITLE_LINES]):
        splits = {sep: next(csv.reader([line], delimiter=sep), []) for sep in ",;\t|"}
        for separator, cells in sorted(splits.items(), key=lambda item: -len(item[1])):
            header, units = _names(cells)
            if spelling := next((name for name in (key, *aliases) if name in header), None):
                header[header.index(spelling)] = key
                units |= {f"{key} name": spelling, f"{key} unit": units.get(f"{spelling} unit", "")}
                parsed = csv.reader(io.StringIO("".join(lines[start + 1 :])), delimiter=separator)
                rows = (row for row in parsed if not SUMMARY.fullmatch(next(filter(None, row), "")))
                table = (
                    dict(zip(header, (unescape(cell.strip()) for cell in row), strict=False)) for row in rows
                )
                return [row | units for row in table if row.get(key)]
    wanted = " or ".join(map(repr, dict.fromkeys([key, *aliases[:1]])))
    raise InputError(f"{path} has no column called {wanted}. Add a header line that names it.")


def _names(cells: list[str]) -> tuple[list[str], dict[str, str]]:
    parts = [UNIT.split(cell.strip().lower()) for cell in cells]
    names = [re.sub(r"[\s_/-]+", "_", part[0]) for part in parts]
    return names, {f"{name} unit": part[1] for name, part in zip(names, parts, strict=True) if len(part) > 1}


def number_in(row: dict[str, str], column: str, path: Path, name: str) -> float:
    """A cell's number, written with a decimal point or comma. `name` tells the user which row it is."""
    cell = row.get(column, "")
    digits = re.sub(r"[\s']", "", cell)
    if "," in digits and "." in digits:  # the one that comes first groups thousands
        digits = digits.replace(min(",.", key=digits.index), "")
    elif GROUPED.fullmatch(digits) and any(re.fullmatch(r"-?[\d,]+\.\d+", other) for other in row.values()):
        raise InputError(
            f"{path}: {column} of {name} is {cell}, beside numbers with a point. Remove its comma."
        )
    with suppress(ValueError):
        if math.isfinite(value := float(digits.replace(",", "."))):
            return value
    raise InputError(f"{path}: {column} of {name} is {cell or 'blank'}. Give a number, or remove the row.")


def path_in(row: dict[str, str], column: str, table: Path) -> Path:
    """The file that a cell names, from the table's folder, with either kind of slash."""
    return table.parent / PureWindowsPath(row[column]).as_posix()


def write_table(table: pd.DataFrame, path: Path, overwrite: bool = False, exact: Sequence[str] = ()) -> None:
    """Write a CSV file in which no text can run as a formula. Numbers get six digits, except in `exact` columns."""

    def safe(cell: object) -> object:
        return escape(cell) if isinstance(cell, str) and cell and not WHOLE_NUMBER.fullmatch(cell) else cell

    written = table.copy()
    for name, column in table.items():
        if name in exact or not pd.api.types.is_numeric_dtype(column):
            written[name] = pd.Series([safe(cell) for cell in column], table.index, object)
    with atomic_path(path, overwrite) as temporary:
        written.rename(columns=safe).to_csv(temporary, index=False, float_format="%.6g")
