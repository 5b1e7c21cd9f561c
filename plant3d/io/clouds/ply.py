"""PLY: the vertices and faces of a text or binary file. Other elements are passed over."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path
from typing import BinaryIO

import numpy as np

from plant3d.cloud import Cloud, join_columns
from plant3d.errors import InputError
from plant3d.io.clouds.block import BLOCK_POINTS, COPY_AGAIN, Block, check_nothing_follows
from plant3d.io.clouds.columns import axis_columns
from plant3d.io.clouds.notes import Notes
from plant3d.io.clouds.packing import UP_TO_32_BITS, UP_TO_64_BITS, ColumnRules, Columns, pack
from plant3d.io.clouds.records import binary_records, bytes_left, read_header, text_records, write_records

TYPE_NAMES = dict(
    zip(UP_TO_32_BITS, ("uchar", "char", "ushort", "short", "uint", "int", "float", "double"), strict=True)
)
TYPE_CODES = {name: code for code, name in TYPE_NAMES.items()}
TYPE_CODES |= {np.dtype(code).name: code for code in UP_TO_64_BITS}  # float32, uint8...
CORNER_LISTS = ("vertex_indices", "vertex_index")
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
    def corner_list(self) -> str | None:
        """The name of the property that lists a face's vertices, if these are faces."""
        lists = [item.name for item in self.properties if item.length_dtype is not None]
        return next((name for name in lists if self.name == "face" and name in CORNER_LISTS), None)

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
        elements = _elements(header, BYTE_ORDERS[encoding])
        mesh = any(element.corner_list and element.count for element in elements)
        vertices, faces = list[Columns](), None
        for element in elements:
            if element.name == "vertex":
                for columns in _vertices(file, element, encoding, line):
                    if mesh:  # its faces may name any vertex, so it is read whole
                        vertices.append(columns)
                    else:
                        yield Block(columns, notes)
            elif element.corner_list and element.count:
                faces = _triangles(file, element, encoding)
            else:
                _skip(file, element, encoding)
            line += element.count
        for element in (element for element in elements if element.name == "vertex"):
            check_nothing_follows(file, element.count, 1 if encoding == "ascii" else element.dtype.itemsize)
            if faces is not None and vertices:
                if len(faces) and not 0 <= faces.min() <= faces.max() < element.count:
                    raise InputError(f"its faces name vertices that it does not have. {COPY_AGAIN}")
                yield Block(join_columns(vertices), notes, faces=faces)


def _vertices(file: BinaryIO, element: Element, encoding: str, line: int) -> Iterator[Columns]:
    if element.has_lists:
        raise InputError("its vertices hold lists. Export it with single-valued properties only.")
    if encoding == "ascii":
        return text_records(file, element.dtype, element.count, line)
    return binary_records(file, element.dtype, element.count)


def _triangles(file: BinaryIO, element: Element, encoding: str) -> np.ndarray:
    """(F, 3) corners. A polygon becomes a fan."""
    by_size: dict[int, list[np.ndarray]] = {}
    for polygons in (_text_polygons if encoding == "ascii" else _binary_polygons)(file, element):
        by_size.setdefault(polygons.shape[1], []).append(polygons)
    groups = [np.concatenate(parts).astype(np.int64) for parts in by_size.values()]
    if sum(map(len, groups)) < element.count:
        raise InputError(f"is cut short: some of its faces are missing. {COPY_AGAIN}")
    fans = [group[:, [0, k, k + 1]] for group in groups for k in range(1, group.shape[1] - 1)]
    return np.concatenate([np.empty((0, 3), np.int64), *fans])


def _text_polygons(file: BinaryIO, element: Element) -> Iterator[np.ndarray]:
    for words in islice(filter(None, map(bytes.split, file)), element.count):
        start = 0
        for item in takewhile(lambda item: item.name != element.corner_list, element.properties):
            start += 1 if item.length_dtype is None else 1 + int(words[start])
        yield np.array([[int(words[start + 1 + k]) for k in range(int(words[start]))]])


def _binary_polygons(file: BinaryIO, element: Element) -> Iterator[np.ndarray]:
    """(N, corners) runs of faces. Those whose lists are as long as the first one's are read at once."""
    left, most = element.count, BLOCK_POINTS
    while left:
        start, fields, lengths = file.tell(), list[tuple](), {}
        for item in element.properties:
            length = _list_length(file, item)
            file.seek(length * item.dtype.itemsize, io.SEEK_CUR)
            if item.length_dtype is not None:
                fields.append((f"{item.name} length", item.length_dtype))
                lengths[f"{item.name} length"] = length
            fields.append((item.name, item.dtype, (length,)))
        file.seek(start)
        dtype = np.dtype(fields)
        count = min(left, most, bytes_left(file) // dtype.itemsize)
        if not count:
            return
        records = np.frombuffer(file.read(count * dtype.itemsize), dtype)
        alike = np.all([records[name] == length for name, length in lengths.items()], axis=0)
        count = count if alike.all() else int(alike.argmin())
        file.seek(start + count * dtype.itemsize)
        yield records[str(element.corner_list)][:count]
        left, most = left - count, min(4 * count + 16, BLOCK_POINTS)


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
        raise InputError(f"is cut short or damaged in its faces or other lists. {COPY_AGAIN}")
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
