"""Text clouds: XYZ, CSV, TXT, ASC and PTS."""

import csv
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from plant3d.cloud import Cloud, cast_exactly
from plant3d.errors import DataLossWarning, InputError
from plant3d.io.clouds.block import Block, block_slices, check_count
from plant3d.io.clouds.columns import axis_columns
from plant3d.io.clouds.notes import Notes
from plant3d.io.clouds.packing import UP_TO_64_BITS, ColumnRules, Columns, pack
from plant3d.io.clouds.text_layout import TextLayout, count_in, find_layout
from plant3d.io.colour import CHANNELS, has_colour
from plant3d.io.tables.cells import (
    BLOCK_LINES,
    RowFormat,
    decimal_marks,
    looks_grouped,
    parse_cells,
    parse_regular,
    split_line,
    split_rows,
)
from plant3d.io.tables.spreadsheet import escape, unescape

LAYOUT_LINES = 200
LONGEST_LINE = 100_000
RULES = ColumnRules(UP_TO_64_BITS, forbidden=r"[\x00-\x1f]|^\s|\s$", holds_text=True)
NOT_TEXT = (
    "is not UTF-8 text. If it is a text cloud, save it as UTF-8 (in a spreadsheet, 'CSV UTF-8'); "
    "otherwise give it its format's suffix."
)


def read_blocks(path: Path) -> Iterator[Block]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from _blocks(file, Notes.beside(path), path.suffix.lower() == ".pts")
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(NOT_TEXT) from error


def _blocks(file: TextIO, notes: Notes, is_pts: bool) -> Iterator[Block]:
    head = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), LAYOUT_LINES))
    if any("\0" in line or len(line) == LONGEST_LINE for line in head):
        raise InputError(NOT_TEXT)
    layout = find_layout(head, is_pts)
    body = chain(head[layout.start :], file)
    first_row = split_line("".join(head[layout.start : layout.start + 1]), layout.form.delimiter)
    whole_numbers = {index for index, cell in enumerate(first_row) if cell.lstrip("-").isdecimal()}
    line, promised, found = layout.start + 1, layout.promised, 0
    while lines := list(islice(body, BLOCK_LINES)):
        _check_thousands(lines, layout.form)
        parsed = parse_regular(lines, layout.form)
        if parsed is None:
            parsed, counted = _parse_irregular(lines, line, layout)
            promised += counted
        for index in whole_numbers & set(range(len(parsed))) - set(layout.form.numeric):
            integers = cast_exactly(parsed[index], np.int64)
            parsed[index] = parsed[index] if integers is None else integers
        line += len(lines)
        found += len(parsed[0])
        columns = {
            name: _map_text(unescape, values) for name, values in zip(layout.names, parsed, strict=True)
        }
        yield Block(columns, notes, named=layout.named)
    check_count(promised, found)


def _check_thousands(lines: list[str], form: RowFormat) -> None:
    numbers: list[str] = []
    for line in lines if ('"' if form.delimiter == "," else ",") in "".join(lines) else ():
        cells = split_line(line, form.delimiter)
        numbers += (own := [cells[index] for index in form.numeric if index < len(cells)])
        if decimal_marks(own):
            return
    if doubtful := looks_grouped(numbers, set()):
        raise InputError(
            f"holds {doubtful} among whole numbers, which could be thousands or a decimal number. "
            "Export it without thousands separators."
        )


def _parse_irregular(lines: list[str], first_line: int, layout: TextLayout) -> tuple[list[np.ndarray], int]:
    """Columns, and the sum of the count lines among them. Joined scans repeat their count or header."""
    rows, counted = [], 0
    for number, cells in split_rows(lines, first_line, layout.form):
        if layout.promised and len(cells) == 1 and (count := count_in(cells)) is not None:
            counted += count
        elif cells != layout.header:
            rows.append((number, cells))
    return parse_cells(rows, layout.form), counted


def _map_text(change: Callable[[str], str], values: np.ndarray) -> np.ndarray:
    return np.array(list(map(cache(change), values.tolist())), str) if values.dtype.kind == "U" else values


def write_cloud(cloud: Cloud, path: Path) -> Notes:
    suffix = path.suffix.lower()
    delimiter = "," if suffix == ".csv" else " "
    if suffix == ".pts":
        columns, notes = _pts_columns(cloud), Notes.of(cloud, {})
        header = f"{len(cloud)}\n"
    else:
        columns, recipes = pack(cloud.attributes, RULES)
        notes = Notes.of(cloud, recipes)
        header = delimiter.join(["x", "y", "z", *map(_text_cell, columns)]) + "\n"
        if suffix != ".csv":  # readers of these expect numbers, but pass over comments
            header = f"# {header}" if columns else ""
    columns = axis_columns(cloud.xyz) | columns
    row = delimiter.join(["%s"] * len(columns)) + "\n"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(header)
        for rows in block_slices(len(cloud), BLOCK_LINES):
            cells = [_map_text(_text_cell, values[rows]).tolist() for values in columns.values()]
            file.write("".join(map(row.__mod__, zip(*cells, strict=True))))
    return notes


def _text_cell(text: str) -> str:
    """Quoted if it holds anything that a spreadsheet might split at."""
    text = escape(text)
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ' ,;|"') else text


def _pts_columns(cloud: Cloud) -> Columns:
    """PTS has intensity and colour, in that order, and nothing else."""
    if cloud.synthetic.any():
        raise InputError("PTS cannot mark added points as synthetic. Write LAZ, PLY or CSV instead.")
    names = ["intensity", *(CHANNELS if has_colour(cloud.attributes) else ())]
    columns = {name: cloud.attributes[name] for name in names if name in cloud.attributes}
    columns = {name: v for name, v in columns.items() if v.ndim == 1 and v.dtype.kind in "iuf"}
    if lost := [name for name in cloud.attributes if name not in columns]:
        message = f"PTS has no place for {', '.join(lost)}. Write LAZ, PLY or CSV to keep them."
        warnings.warn(message, DataLossWarning, stacklevel=4)
    return columns
