"""A CSV file, a workbook or a GIS's layer as rows of text."""

import csv
import datetime
import io
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from plant3d.errors import InputError

MOST_BYTES, MOST_TITLE_LINES = 200_000_000, 1000
WORKBOOKS = (".xlsx", ".xlsm")
LAYERS, LAYER_CRS = (".gpkg", ".shp"), "layer_crs"
SEPARATORS = ",;\t|"
Cells = list[str]


@dataclass(frozen=True)
class Grid:
    """A header, and the rows under it by their line numbers. A workbook has no `separator`."""

    header: Cells
    rows: list[tuple[int, Cells]]
    separator: str | None


def read_grid(path: Path, is_header: Callable[[Cells], bool]) -> Grid | None:
    """The table under the first line that `is_header`, if there is one."""
    try:
        _check_size(path, path.stat().st_size)
        readers = dict.fromkeys(WORKBOOKS, _from_workbook) | dict.fromkeys(LAYERS, _from_layer)
        return readers.get(path.suffix.lower(), _from_text)(path, is_header)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a table in UTF-8 text. Save it as 'CSV UTF-8' or .xlsx.") from error


def _check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{path} has over {MOST_BYTES // 10**6} MB. Check that it is the table you meant.")


def _from_layer(path: Path, is_header: Callable[[Cells], bool]) -> Grid | None:
    """Its attributes, with each point or outline's middle as `x` and `y`, in the CRS under `LAYER_CRS`."""
    import shapely

    from plant3d.io.layers import read_layer

    geometries, properties, crs = read_layer(path, ["Point", "Polygon"])
    fields = [name for name in next(iter(properties), {}) if name.lower() not in ("x", "y", "z")]
    places = shapely.get_coordinates(shapely.centroid(geometries)).tolist()
    rows = [
        (
            number,
            [*("" if row[name] is None else str(row[name]) for name in fields), *map(str, xy), crs or ""],
        )
        for number, (row, xy) in enumerate(zip(properties, places, strict=True), start=1)
    ]
    return Grid(header, rows, None) if is_header(header := [*fields, "x", "y", LAYER_CRS]) else None


def _from_text(path: Path, is_header: Callable[[Cells], bool]) -> Grid | None:
    lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    for start, line in enumerate(lines[:MOST_TITLE_LINES], start=1):
        splits = {
            mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in SEPARATORS
        }
        # A heading may hold a comma itself, as in `Time;Temp, °C`.
        for separator in sorted(
            splits, key=lambda mark: (len(splits[mark]) < 2, -len(splits[mark]) - (mark != ","))
        ):
            if is_header(header := splits[separator]):
                return Grid(header, list(_records(lines, start, separator, len(header), path)), separator)
    return None


def _records(
    lines: list[str], start: int, separator: str, width: int, path: Path
) -> Iterator[tuple[int, Cells]]:
    """A note may run over several lines. A stray quote, such as a ditto mark, would swallow rows that way."""
    reader, first = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True), start
    for cells in reader:
        own = lines[first : start + reader.line_num]
        if len(own) > 1 and (
            sum(line.count(separator) >= width - 1 for line in own) > 1
            or "".join(own).count('"') % 2
            or any(cell.startswith(("\n", separator)) and "\n" in cell for cell in cells)
        ):
            raise InputError(
                f"{path}, line {first + 1}: a quotation mark opens a cell that swallows the next rows. "
                "Remove it, or save the table from a spreadsheet."
            )
        yield first + 1, cells
        first = start + reader.line_num


def _from_workbook(path: Path, is_header: Callable[[Cells], bool]) -> Grid | None:
    import pandas as pd

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, keep_default_na=False, engine="openpyxl"
        )
    except (InputError, OSError):
        raise
    except Exception as error:  # openpyxl reports damage through many unrelated types
        raise InputError(
            f"{path} is damaged, or is no workbook ({error}). Save it again as .xlsx."
        ) from error
    found = {}
    for name, sheet in sheets.items():
        rows = list(enumerate(([_text(cell) for cell in row] for row in sheet.to_numpy()), start=1))
        if start := next(
            (number for number, cells in islice(rows, MOST_TITLE_LINES) if is_header(cells)), None
        ):
            found[name] = Grid(rows[start - 1][1], rows[start:], None)
    if len(found) > 1:
        raise InputError(
            f"{path} has such a table on the sheets {', '.join(found)}. Save the one you mean alone."
        )
    return next(iter(found.values()), None)


def _text(cell: object) -> str:
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)
