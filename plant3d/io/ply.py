"""PLY: the vertices of a text or binary file. Faces and other elements are passed over."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from plant3d.cloud import Cloud
from plant3d.errors import InputError
from plant3d.io.block import COPY_AGAIN, Block
from plant3d.io.names import axis_columns
from plant3d.io.notes import Notes
from plant3d.io.packing import UP_TO_32_BITS, UP_TO_64_BITS, ColumnRules, pack
from plant3d.io.records import binary_records, bytes_left, read_header, text_records, write_records

TYPE_NAMES = dict(
    zip(UP_TO_32_BITS, ("uchar", "char", "ushort", "short", "uint", "int", "float", "double"), strict=True)
)
TYPE_CODES = {name: code for code, name in TYPE_NAMES.items()}
TYPE_CODES |= {np.dtype(code).name: code for code in UP_TO_64_BITS}  # float32, uint8...
BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass(frozen=True)
class Property:
    name: str
    dtype: np.dtype
    length_dtype: np.dtype | None  # set for a list


@dataclass
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return any(item.length_dtype is not None for item in self.properties)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype([(item.name, item.dtype) for item in self.properties])


def read_blocks(path: Path) -> Iterator[Block]:
    with path.open("rb") as file:
        if b"ply" not in file.peek(8)[:8].lower():
            raise InputError("is not a PLY file: it does not start with 'ply'. Give it its format's suffix.")
        header = read_header(file, "end_header")
        encoding = {words[0]: words for words in header}["format"][1]
        notes = Notes.from_comments(words[1:] for words in header if words[0] == "comment")
        line = len(header) + 1
        for element in _elements(header, BYTE_ORDERS[encoding]):
            if element.name != "vertex":
                _skip(file, element, encoding)
                line += element.count
                continue
            if element.has_lists:
                raise InputError("its vertices hold lists. Export it with single-valued properties only.")
            if encoding == "ascii":
                records = text_records(file, element.dtype, element.count, line)
            else:
                records = binary_records(file, element.dtype, element.count)
            yield from (Block(columns, notes) for columns in records)
            return


def _elements(header: list[list[str]], byte_order: str) -> list[Element]:
    def dtype(name: str) -> np.dtype:
        if name not in TYPE_CODES:
            raise InputError(f"its header names the unknown type {name!r}. {COPY_AGAIN}")
        return np.dtype(byte_order + TYPE_CODES[name])

    elements = []
    for keyword, *words in header:
        if keyword == "element":
            elements.append(Element(words[0], int(words[1])))
        elif keyword == "property" and words[0] == "list":
            elements[-1].properties.append(Property(words[3], dtype(words[2]), dtype(words[1])))
        elif keyword == "property":
            elements[-1].properties.append(Property(" ".join(words[1:]), dtype(words[0]), None))
    return elements


def _skip(file: BinaryIO, element: Element, encoding: str) -> None:
    if encoding == "ascii":
        for _ in islice(file, element.count):
            pass
    elif not element.has_lists:
        file.seek(min(element.count * element.dtype.itemsize, bytes_left(file)), io.SEEK_CUR)
    else:
        for _ in range(element.count):
            for item in element.properties:
                file.seek(_list_length(file, item) * item.dtype.itemsize, io.SEEK_CUR)


def _list_length(file: BinaryIO, item: Property) -> int:
    if item.length_dtype is None:
        return 1
    length = np.frombuffer(file.read(item.length_dtype.itemsize), item.length_dtype)
    if not len(length) or length[0] < 0:
        raise InputError(f"is cut short or damaged before its vertices. {COPY_AGAIN}")
    return int(length[0])


def write_cloud(cloud: Cloud, path: Path) -> None:
    columns, recipes = pack(cloud.attributes, ColumnRules(UP_TO_32_BITS))
    columns = axis_columns(cloud.xyz) | columns
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {comment}" for comment in Notes.of(cloud, recipes).to_comments()),
        f"element vertex {len(cloud)}",
        *(f"property {TYPE_NAMES[values.dtype.str[1:]]} {name}" for name, values in columns.items()),
        "end_header",
    ]
    write_records(path, header, columns)
