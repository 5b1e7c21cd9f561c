"""Lines of delimited values to columns: in bulk where they are regular, otherwise cell by cell."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from plant3d.errors import InputError

BLOCK_LINES = 50_000
COMMENT_MARKS = ("#", "//")
MISSING = frozenset(
    {"", "na", "n/a", "<na>", "nan", "null", "none", "-", "--", "-nan(ind)", "1.#qnan", "-1.#ind"}
)
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or three decimals
SPREADSHEET_ERRORS = frozenset({"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"})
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
    return cell.lower() in MISSING or cell.lower() in SPREADSHEET_ERRORS


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The point or comma, or both, as far as numbers show them that cannot be thousands."""
    plain = (cell for cell in cells if is_number(cell) and not GROUPED.fullmatch(cell))
    return {mark for cell in plain for mark in ".," if mark in cell}


def looks_grouped(numbers: list[str], marks: set[str]) -> str | None:
    """A number such as `1,234` that stands beside one such as `984`, where the `decimal_marks` do not settle it."""
    grouped = [cell for cell in numbers if GROUPED.fullmatch(cell)]
    mark = "." if marks == {","} else ","
    doubtful = next((cell for cell in grouped if mark in cell), None) if mark not in marks else None
    return doubtful if doubtful and any(re.fullmatch(r"[-+]?\d{2,3}", cell) for cell in numbers) else None


def are_numbers(cells: list[str]) -> bool:
    """Whether they are numbers and gaps, and not gaps alone."""
    return any(map(is_number, cells)) and all(is_number(cell) or is_missing(cell) for cell in cells)


def split_line(line: str, delimiter: str | None) -> list[str]:
    """A line's cells, unquoted and trimmed."""
    if '"' not in line:
        cells = line.split(delimiter)
    else:
        line = line.rstrip("\r\n") if delimiter else line.strip().replace("\t", " ")
        cells = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True))
    return [cell.strip() for cell in cells]


def parse_regular(lines: list[str], form: RowFormat) -> list[np.ndarray] | None:
    """Columns, quickly; or None if some line needs the care of `parse_cells`."""
    text = "".join(lines)
    if not text or text.isspace():
        return None
    decimal = "," if form.delimiter != "," and "," in text and "." not in text else "."
    # pandas is several times faster than NumPy, but takes longer to import than a small file to read.
    parse = _parse_with_pandas if len(lines) >= BLOCK_LINES else _parse_with_numpy
    try:
        columns = parse(text, form, decimal)
    except (ValueError, OverflowError):
        return None
    return columns if columns and len(columns) == form.width else None


def _parse_with_numpy(text: str, form: RowFormat, decimal: str) -> list[np.ndarray] | None:
    lines = text.replace(decimal, ".").split("\n")
    table = np.loadtxt(lines, delimiter=form.delimiter, comments=None, quotechar='"', ndmin=2)
    rounds_integers = ((abs(table) >= 2**53) & (abs(table) <= 2**64)).any()
    return None if rounds_integers else list(table.T)


def _parse_with_pandas(text: str, form: RowFormat, decimal: str) -> list[np.ndarray] | None:
    import pandas as pd

    table = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=form.delimiter or r"\s+",
        decimal=decimal,
        header=None,
        keep_default_na=False,
        na_values=["", "nan", "NaN"],
        skipinitialspace=True,
        low_memory=False,
    )
    if table.iloc[:, -1].isna().any() and not _rows_are_full(text, form.delimiter, *table.shape):
        return None
    columns = []
    for index, column in table.items():
        if index >= form.width and column.isna().all():  # separators at the end of each line
            continue
        if column.dtype.kind in "iuf":
            columns.append(column.to_numpy(copy=True))
        elif index in form.numeric:
            return None
        else:
            codes, labels = pd.factorize(column.fillna(""))
            columns.append(_parse_column([str(label).strip() for label in labels])[codes])
    return columns


def _rows_are_full(text: str, delimiter: str | None, rows: int, width: int) -> bool:
    """pandas pads short rows, and takes a line of bare separators for a row."""
    if delimiter is None:
        return len(text.split()) == rows * width
    return text.count(delimiter) == rows * (width - 1) and f"\n{delimiter * (width - 1)}\n" not in f"\n{text}"


def split_rows(lines: Iterable[str], first_line: int, form: RowFormat) -> Iterator[tuple[int, list[str]]]:
    """The number and cells of each line that is neither blank nor a comment."""
    for number, line in enumerate(lines, first_line):
        cells = split_line(line, form.delimiter)
        while len(cells) > form.width and not cells[-1]:
            cells.pop()
        if any(cells) and not (line.lstrip().startswith(COMMENT_MARKS) and not _is_row(cells, form)):
            yield number, cells


def _is_row(cells: list[str], form: RowFormat) -> bool:
    """A row can start like a comment: with a name such as `#12`, or `#DIV/0!`."""
    return len(cells) == form.width and are_numbers([cells[index] for index in form.numeric])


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
