"""What PLY and PCD share: a text header, then a known number of records as text or bytes."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from plant3d.cloud import cast_exactly
from plant3d.errors import InputError
from plant3d.io.clouds.block import COPY_AGAIN, block_slices, check_count
from plant3d.io.clouds.columns import AXES, standard_name
from plant3d.io.clouds.packing import Columns
from plant3d.io.tables.cells import BLOCK_LINES, RowFormat, parse_cells, parse_regular, split_rows

LONGEST_HEADER_LINE = 65536


def read_header(file: BinaryIO, last_word: str) -> list[list[str]]:
    """The words of each line, up to the one that starts with `last_word`. A blank line is `[""]`."""
    lines = []
    while (line := file.readline(LONGEST_HEADER_LINE)).endswith(b"\n") and b"\0" not in line:
        lines.append(line.decode("utf-8-sig", errors="replace").split() or [""])
        if lines[-1][0].lower() == last_word.lower():
            return lines
    raise InputError(
        f"is cut short, or not what its suffix says: its header has no {last_word} line. {COPY_AGAIN}"
    )


def bytes_left(file: BinaryIO) -> int:
    return max(os.fstat(file.fileno()).st_size - file.tell(), 0)


def to_columns(records: np.ndarray) -> Columns:
    """The fields of a structured array, as copies in this machine's byte order."""
    fields = {name: records[name] for name in records.dtype.names or ()}
    return {name: np.array(values, values.dtype.newbyteorder("=")) for name, values in fields.items()}


def to_records(columns: Columns) -> np.ndarray:
    """Columns as one packed, little-endian structured array."""
    fields = [(name, values.dtype.newbyteorder("<"), values.shape[1:]) for name, values in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), fields)
    for name, values in columns.items():
        records[name] = values
    return records


def binary_records(file: BinaryIO, dtype: np.dtype, count: int) -> Iterator[Columns]:
    check_count(count, bytes_left(file) // max(dtype.itemsize, 1))
    for rows in block_slices(count):
        yield to_columns(np.fromfile(file, dtype, rows.stop - rows.start))


def text_records(file: BinaryIO, dtype: np.dtype, count: int, first_line: int) -> Iterator[Columns]:
    shapes = {name: dtype[name].shape for name in dtype.names or ()}
    width = sum(int(np.prod(shape)) for shape in shapes.values())
    form = RowFormat(None, width, range(width))
    found = 0
    while found < count and (raw := list(islice(file, min(BLOCK_LINES, count - found)))):
        lines = [line.decode() for line in raw]
        parsed = parse_regular(lines, form) or parse_cells(list(split_rows(lines, first_line, form)), form)
        first_line += len(lines)
        found += len(parsed[0])
        remaining, columns = iter(parsed), {}
        for name, shape in shapes.items():
            values = np.column_stack(list(islice(remaining, shape[0]))) if shape else next(remaining)
            columns[name] = _as_declared(name, values, dtype[name].base)
        yield columns
    check_count(count, found)


def _as_declared(name: str, values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if standard_name(name) in AXES:
        return values  # headers say float32 above UTM coordinates that need every printed digit
    if dtype.kind == "f":
        return values.astype(dtype)
    cast = cast_exactly(values, dtype)
    return values if cast is None else cast


def write_records(path: Path, header: list[str], columns: Columns) -> None:
    with path.open("wb") as file:
        file.write("".join(f"{line}\n" for line in header).encode())
        for rows in block_slices(len(columns["x"])):
            to_records({name: values[rows] for name, values in columns.items()}).tofile(file)
