"""Lines of delimited values to columns: NumPy's parser for plain numbers, `csv` for the rest."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from plant3d.errors import InputError

BLOCK_LINES = 50_000
COMMENT_MARKS = ("#", "//")
MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none", "-", "-nan(ind)", "1.#qnan", "-1.#ind"})
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*|,\d+)?|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)


@dataclass(frozen=True)
class RowFormat:
    """How to read a row.

    Attributes:
        delimiter: None for any run of spaces and tabs.
        width: The number of values.
        numeric: The indices of the columns that must be numbers.
    """

    delimiter: str | None
    width: int
    numeric: Collection[int]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def split_line(line: str, delimiter: str | None) -> list[str]:
    """A line's cells, unquoted and trimmed."""
    if '"' not in line:
        cells = line.split(delimiter)
    else:
        line = line.rstrip("\r\n") if delimiter else line.strip().replace("\t", " ")
        cells = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True))
    return [cell.strip() for cell in cells]


def parse_numbers(lines: list[str], form: RowFormat) -> list[np.ndarray] | None:
    """float64 columns if every line is blank or plain numbers, otherwise None."""
    text = "".join(lines)
    if not text or text.isspace():
        return None
    if form.delimiter != "," and "," in text and "." not in text:
        lines = text.replace(",", ".").split("\n")
    try:
        table = np.loadtxt(lines, delimiter=form.delimiter, comments=None, quotechar='"', ndmin=2)
    except ValueError:
        return None
    size = abs(table)
    rounded_integers = ((size >= 2**53) & (size <= 2**64)).any()
    return list(table.T) if table.shape[1] == form.width and not rounded_integers else None


def split_rows(lines: Iterable[str], first_line: int, form: RowFormat) -> Iterator[tuple[int, list[str]]]:
    """The number and cells of each line that is neither blank nor a comment."""
    for number, line in enumerate(lines, first_line):
        cells = split_line(line, form.delimiter)
        while len(cells) > form.width and not cells[-1]:
            cells.pop()
        if any(cells) and (is_missing(cells[0]) or not line.lstrip().startswith(COMMENT_MARKS)):
            yield number, cells


def parse_cells(rows: list[tuple[int, list[str]]], form: RowFormat) -> list[np.ndarray]:
    """Columns from numbered rows that may hold gaps, text or mistakes."""
    for number, cells in rows:
        if len(cells) != form.width:
            raise InputError(
                f"line {number} has {len(cells)} values where {form.width} are expected. If the file was cut "
                "short, export it again; otherwise correct that line. Decimal commas need another separator."
            )
    _check_numeric(rows, form)
    return [_parse_column([cells[index] for _, cells in rows]) for index in range(form.width)]


def _check_numeric(rows: list[tuple[int, list[str]]], form: RowFormat) -> None:
    first_with: dict[str, str] = {}
    for number, cells in rows:
        for cell in map(cells.__getitem__, form.numeric):
            if not is_number(cell) and not is_missing(cell):
                raise InputError(
                    f"line {number} has {cell[:40]!r} where a number is expected. "
                    "Write plain numbers, without units or thousands separators, or remove that line."
                )
            for mark in ".,":
                if mark in cell and mark not in first_with:
                    first_with[mark] = f"{cell!r} on line {number}"
    if len(first_with) > 1:
        raise InputError(
            f"mixes decimal points and commas ({' and '.join(first_with.values())}). "
            "Export it with one decimal mark and no thousands separators."
        )


def _parse_column(cells: list[str]) -> np.ndarray:
    for integer in (np.int64, np.uint64):
        with suppress(ValueError, OverflowError):
            if not any("_" in cell for cell in cells):  # Python would read the plot name 1_2 as 12
                return np.array(cells, dtype=integer)
    if all(is_number(cell) or is_missing(cell) for cell in cells):
        return np.array(["nan" if is_missing(cell) else cell.replace(",", ".") for cell in cells], np.float64)
    return np.array(cells)
