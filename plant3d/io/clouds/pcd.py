"""PCD, the Point Cloud Library's format: text, binary or LZF-compressed."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np

from plant3d.cloud import Cloud
from plant3d.errors import InputError
from plant3d.io.clouds.block import COPY_AGAIN, Block, check_count, check_nothing_follows, understated
from plant3d.io.clouds.columns import axis_columns
from plant3d.io.clouds.notes import Notes
from plant3d.io.clouds.packing import UP_TO_32_BITS, UP_TO_64_BITS, ColumnRules, Columns, pack
from plant3d.io.clouds.records import binary_records, bytes_left, read_header, text_records, write_records
from plant3d.io.colour import CHANNELS, has_colour

PADDING = " padding"  # no field's name has a space
PACKED_COLOURS = {"rgb": ("blue", "green", "red"), "rgba": ("blue", "green", "red", "alpha")}
PCL_NAMES = {"nx": "normal_x", "ny": "normal_y", "nz": "normal_z"}
RULES = ColumnRules(UP_TO_32_BITS, reserved={"_", *PACKED_COLOURS, *PCL_NAMES.values()})


def read_blocks(path: Path) -> Iterator[Block]:
    with path.open("rb") as file:
        lines = read_header(file, "DATA")
        header = {words[0].upper(): words[1:] for words in lines}
        notes = Notes.from_comments(words[1:] for words in lines if words[0] == "#")
        dtype = _record_type(header)
        count = math.prod(
            int(header[key][0]) for key in (["POINTS"] if "POINTS" in header else ["WIDTH", "HEIGHT"])
        )
        match header["DATA"][0].lower():
            case "ascii":
                records = text_records(file, dtype, count, len(lines) + 1)
            case "binary":
                records = binary_records(file, dtype, count)
            case "binary_compressed":
                records = _compressed_records(file, dtype, count)
            case other:
                raise InputError(f"its data are of the unknown kind {other!r}. Export it as binary.")
        for columns in records:
            used = {name: values for name, values in columns.items() if not name.startswith(PADDING)}
            yield Block(_unpack_colour(used), notes)
        check_nothing_follows(file, count, dtype.itemsize if header["DATA"][0].lower() == "binary" else 1)


def _record_type(header: dict[str, list[str]]) -> np.dtype:
    names = [f"{PADDING}{index}" if name == "_" else name for index, name in enumerate(header["FIELDS"])]
    counts = map(int, header.get("COUNT", ["1"] * len(names)))
    fields = []
    for name, kind, size, count in zip(names, header["TYPE"], header["SIZE"], counts, strict=True):
        if (code := kind.lower() + size) not in UP_TO_64_BITS:
            raise InputError(f"its field {name} has the unknown type {kind}{size}. {COPY_AGAIN}")
        fields.append((name, f"<{code}", (count,) if count != 1 else ()))
    return np.dtype(fields)


def _compressed_records(file: BinaryIO, dtype: np.dtype, count: int) -> Iterator[Columns]:
    """These are stored field by field, without padding."""
    if not count:
        return
    fields = {name: dtype[name] for name in dtype.names or () if not name.startswith(PADDING)}
    compressed_size, size = struct.unpack("<II", file.read(8))
    check_count(count, held := size // max(sum(field.itemsize for field in fields.values()), 1))
    if held > count:
        raise understated(count)
    if compressed_size > bytes_left(file):
        raise InputError(f"is cut short: its compressed points are incomplete. {COPY_AGAIN}")
    data = lzf.decompress(file.read(compressed_size), size) or b""
    columns, offset = {}, 0
    for name, field in fields.items():
        columns[name] = np.frombuffer(data, field, count, offset).copy()
        offset += field.itemsize * count
    yield columns


def _unpack_colour(columns: Columns) -> Columns:
    """PCL keeps colour in the four bytes of one number, whatever type it declares."""
    for name in list(columns):
        channels = PACKED_COLOURS.get(name.lower())
        if channels and columns[name].ndim == 1 and columns[name].itemsize == 4:
            levels = np.ascontiguousarray(columns.pop(name)).view(np.uint8).reshape(-1, 4)
            found = dict(zip(channels, levels.T.copy(), strict=False))
            columns |= {channel: found[channel] for channel in (*CHANNELS, "alpha") if channel in found}
    return columns


def write_cloud(cloud: Cloud, path: Path) -> None:
    attributes = dict(cloud.attributes)
    columns = axis_columns(_narrowed(cloud))
    if has_colour(attributes):
        levels = [attributes.pop(name) for name in PACKED_COLOURS["rgb"]]
        columns["rgb"] = np.column_stack([*levels, np.zeros(len(cloud), np.uint8)]).view("<f4")[:, 0]
    packed, recipes = pack(attributes, RULES)
    plain_normals = PCL_NAMES.keys() <= packed.keys() - recipes.keys()
    columns |= {PCL_NAMES.get(name, name) if plain_normals else name: packed[name] for name in packed}
    header = [
        "# .PCD v0.7 - Point Cloud Data file format",
        *(f"# {comment}" for comment in Notes.of(cloud, recipes).to_comments()),
        "VERSION 0.7",
        "FIELDS " + " ".join(columns),
        "SIZE " + " ".join(str(values.itemsize) for values in columns.values()),
        "TYPE " + " ".join(values.dtype.kind.upper() for values in columns.values()),
        "COUNT" + " 1" * len(columns),
        f"WIDTH {len(cloud)}",
        "HEIGHT 1",
        "VIEWPOINT 0 0 0 1 0 0 0",
        f"POINTS {len(cloud)}",
        "DATA binary",
    ]
    write_records(path, header, columns)


def _narrowed(cloud: Cloud) -> np.ndarray:
    """float32, which PCL's point types need, unless that moves a measured point, or an added one far."""
    narrow = cloud.xyz.astype(np.float32)
    moved = narrow != cloud.xyz
    if moved.any(where=~cloud.synthetic[:, None]):
        return cloud.xyz
    tolerance = min(1e-6 * np.ptp(cloud.xyz, axis=0).max(), 1e-5) if moved.any() else 0
    return narrow if abs(narrow - cloud.xyz).max() <= tolerance else cloud.xyz
