"""Small tables that people keep in spreadsheets."""

import logging
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from plant3d.errors import InputError
from plant3d.io.tables.cells import GROUPED, decimal_marks, is_missing, is_number, looks_grouped
from plant3d.io.tables.files import Grid, read_grid
from plant3d.io.tables.spreadsheet import unescape

log = logging.getLogger(__name__)

SUMMARY = re.compile(r"\s*(grand total|totals?|sum|mean|average|median)\s*:?\s*", re.IGNORECASE)
HEADING = re.compile(r"([^,(\[]*)(.*)", re.DOTALL)  # `Temp, °F (LGR S/N: 1)` is a name and its unit


class Row(dict[str, str]):
    """Cells by column. One that could mean two things is an error only for those who use it."""

    def __init__(self, cells: Mapping[str, str], doubts: Mapping[str, str]) -> None:
        super().__init__(cells)
        self.doubts = doubts

    def __getitem__(self, column: str) -> str:
        if column in self.doubts:
            raise InputError(self.doubts[column])
        return super().__getitem__(column)

    def get(self, column: str, default: Any = None) -> Any:
        return self[column] if column in self else default


def read_table(path: Path, key: str, aliases: Sequence[str] = ()) -> list[dict[str, str]]:
    """Rows as text by column name, in lower case and with `_` for spaces. `NA` and the like are blank.

    The header is the first line that names the column `key`, or matches one of the patterns in `aliases`;
    `<key> name` tells which. A unit in brackets or after a comma is cut from a column's name, and kept under
    `<name> unit`. Totals and rows with a blank `key` are passed over, with a warning.
    """
    grid = read_grid(path, lambda cells: column_like(_names(cells)[0], key, *aliases) is not None)
    if grid is None:
        wanted = " or ".join(map(repr, dict.fromkeys([key, *filter(str.isidentifier, aliases[:1])])))
        raise InputError(f"{path} has no column called {wanted}. Add a header line that names it.")
    header, units = _names(grid.header)
    spelling = str(column_like(header, key, *aliases))
    header = [key if name == spelling else name for name in header]
    units |= {f"{key} name": spelling, f"{key} unit": units.get(f"{spelling} unit", "")}
    lines, passed = {}, []
    for number, cells in grid.rows:
        cells = ["" if is_missing(cell) else cell for cell in map(str.strip, cells)]
        if any(cells) and cells != [
            cell.strip() for cell in grid.header
        ]:  # a logger that restarts repeats it
            _check_width(cells, header, grid, f"{path}, line {number}")
            cells += [""] * (len(header) - len(cells))
            if cells[header.index(key)] and not SUMMARY.fullmatch(next(filter(None, cells))):
                lines[number] = cells
            else:
                passed.append(number)
    warn_passed_over(path, [f"line {number}" for number in passed], f"that are totals or have no {spelling}")
    doubts = _doubts(lines, header, grid, path)
    return [
        Row(dict(zip(header, map(unescape, cells), strict=False)) | units, doubts) for cells in lines.values()
    ]


def column_like(names: Iterable[str], *patterns: str) -> str | None:
    """The name that the earliest of the patterns matches."""
    names = list(names)
    return next((name for pattern in patterns for name in names if re.fullmatch(pattern, name)), None)


def warn_passed_over(path: Path, places: Sequence[str], why: str) -> None:
    if places:
        shown = ", ".join(places[:5]) + ", …" * (len(places) > 5)
        log.warning(
            "%s: passing over %d row%s %s (%s).", path, len(places), "s" * (len(places) > 1), why, shown
        )


def _names(cells: list[str]) -> tuple[list[str], dict[str, str]]:
    parts = [HEADING.findall(cell.strip().lower())[0] for cell in cells]
    names = [re.sub(r"[\s_/.:-]+", "_", name).strip("_") for name, _ in parts]
    units = [unit.strip(" ,()[]") for _, unit in parts]
    return names, {f"{name} unit": unit for name, unit in zip(names, units, strict=True) if unit}


def _check_width(cells: list[str], header: list[str], grid: Grid, place: str) -> None:
    named = max(index for index, name in enumerate(header) if name) + 1
    split_number = grid.separator == "," and all(
        cell.lstrip("-").isdecimal() for cell in cells[named - 1 : named + 1]
    )
    if any(cells[len(header) :]) or (split_number and any(cells[named:])):
        raise InputError(
            f"{place} has more cells than the header has names. If numbers have decimal commas, save the table "
            "with semicolons; otherwise name the column, or put text with commas in quotation marks."
        )


def _doubts(lines: dict[int, list[str]], header: list[str], grid: Grid, path: Path) -> dict[str, str]:
    """Why each column that cannot be trusted cannot."""
    columns = list(zip(*lines.values(), strict=False))
    marks, doubts = decimal_marks(cell for cells in columns for cell in cells), {}
    for index, (name, cells) in enumerate(zip(header, columns, strict=False)):
        if name and columns[header.index(name)] != columns[index]:
            doubts[name] = (
                f"{path} has two columns called {name}. Rename or remove the one that is not meant."
            )
        commas = next((cell for cell in cells if GROUPED.fullmatch(cell) and "," in cell), None)
        if commas and "," not in marks and (grid.separator in (",", None) or "." in marks):
            doubtful: str | None = commas
        else:
            doubtful = looks_grouped([cell for cell in cells if is_number(cell)], marks)
        if doubtful:
            doubts[name] = (
                f"{path}: {name} holds {doubtful}, which could be thousands or a decimal number. "
                "Save numbers without thousands separators, and with one decimal mark."
            )
    return doubts


def number_in(row: dict[str, str], column: str, path: Path, name: str) -> float:
    """A cell's number, written with a decimal point or comma. `name` tells the user which row it is."""
    cell = row.get(column, "")
    digits = re.sub(r"[\s']", "", cell)
    if "," in digits and "." in digits:  # the one that comes first groups thousands
        digits = digits.replace(min(",.", key=digits.index), "")
    elif digits.count(",") > 1:
        digits = digits.replace(",", "")
    with suppress(ValueError):
        if math.isfinite(value := float(digits.replace(",", "."))):
            return value
    raise InputError(f"{path}: {column} of {name} is {cell or 'blank'}. Give a number, or remove the row.")


def path_in(row: dict[str, str], column: str, table: Path) -> Path:
    """The file that a cell names, from the table's folder, with either kind of slash."""
    return table.parent / PureWindowsPath(row[column]).as_posix()
