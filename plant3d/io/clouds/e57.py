"""E57, through pye57's binding of libE57Format.

pye57's own `read_scan` and `write_scan_raw` know a fixed list of fields, take colour to be 8-bit and
write float32 positions, so the buffers are set up here.
"""

import os
import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pye57
from pye57 import libe57
from pye57.utils import convert_spherical_to_cartesian, get_fields, get_node

from plant3d.cloud import Cloud
from plant3d.errors import InputError
from plant3d.io.clouds.block import BLOCK_POINTS, COPY_AGAIN, Block, block_slices, check_count
from plant3d.io.clouds.columns import AXES, axis_columns
from plant3d.io.clouds.notes import MARK, Notes
from plant3d.io.clouds.packing import UP_TO_32_BITS, ColumnRules, Columns, pack
from plant3d.io.colour import CHANNELS, FULL_STEP, has_colour

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
COLOURS = ("colorRed", "colorGreen", "colorBlue")
QUATERNION_TOLERANCE = 0.01
NOTES_FIELD = f"{MARK}:notes"
RULES = ColumnRules(UP_TO_32_BITS, forbidden=r"[^A-Za-z0-9_]|^[0-9]")


def read_blocks(path: Path) -> Iterator[Block]:
    path.open("rb").close()  # libE57Format does not say why it cannot open a file
    try:
        with pye57.E57(os.fsencode(path)) as file:
            notes = Notes.from_json(_value(file.root, NOTES_FIELD, ""))
            notes = replace(notes, crs=_value(file.root, "coordinateMetadata", "").strip() or None)
            for index in range(file.scan_count):
                scan = file.get_header(index)
                for fields in _read_fields(file.image_file, scan):
                    columns = _interpret(fields, scan.node)
                    if file.scan_count > 1:
                        columns["scan"] = np.full(len(columns["x"]), index, np.uint16)
                    yield Block(columns, notes, in_metres=True)
    except libe57.E57Exception as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"is cut short, damaged or not an E57 file ({cause}). {COPY_AGAIN}") from error


def _value(node: libe57.StructureNode, path: str, default: Any) -> Any:
    """The value at a path such as `pose/rotation/w`, if the file has it."""
    for name in path.split("/"):
        if name not in get_fields(node):
            return default
        node = get_node(node, name)
    return node.scaledValue() if isinstance(node, libe57.ScaledIntegerNode) else node.value()


def _buffers(image: libe57.ImageFile, arrays: Columns) -> libe57.VectorSourceDestBuffer:
    buffers = libe57.VectorSourceDestBuffer()
    for name, array in arrays.items():
        buffers.append(libe57.SourceDestBuffer(image, name, array, len(array), True, True))
    return buffers


def _field_type(node: libe57.Node) -> np.dtype:
    if isinstance(node, libe57.IntegerNode):
        fits = (
            code
            for code in ("u1", "i1", "u2", "i2", "u4", "i4", "i8")
            if np.iinfo(code).min <= node.minimum() and node.maximum() <= np.iinfo(code).max
        )
        return np.dtype(next(fits))
    single = isinstance(node, libe57.FloatNode) and node.precision() == libe57.E57_SINGLE
    return np.dtype(np.float32 if single else np.float64)


def _buffer(dtype: np.dtype, size: int) -> np.ndarray:
    """Of the types that the binding takes, long long and double hold all others."""
    return np.empty(size, np.float64 if dtype.kind == "f" else np.longlong)


def _read_fields(image: libe57.ImageFile, scan: pye57.ScanHeader) -> Iterator[Columns]:
    if not scan.point_count:
        return
    prototype = libe57.StructureNode(scan.points.prototype())
    nodes = {name: get_node(prototype, name) for name in scan.point_fields}
    numeric = (libe57.IntegerNode, libe57.ScaledIntegerNode, libe57.FloatNode)
    types = {name: _field_type(node) for name, node in nodes.items() if isinstance(node, numeric)}
    arrays = {name: _buffer(dtype, min(scan.point_count, BLOCK_POINTS)) for name, dtype in types.items()}
    reader = scan.points.reader(_buffers(image, arrays))
    try:
        found = 0
        while count := reader.read():
            found += count
            yield {name: array[:count].astype(types[name]) for name, array in arrays.items()}
    finally:
        reader.close()
    check_count(scan.point_count, found)


def _interpret(fields: Columns, scan: libe57.StructureNode) -> Columns:
    """Positions in the file's shared frame, NaN where the scanner saw nothing, and the attributes."""
    system, names = ("cartesian", CARTESIAN) if CARTESIAN[0] in fields else ("spherical", SPHERICAL)
    xyz = np.column_stack([fields.pop(name) for name in names]).astype(np.float64, copy=False)
    if system == "spherical":
        xyz = convert_spherical_to_cartesian(xyz)
    no_return = np.asarray(~xyz.any(axis=1))
    if scan.isDefined("pose"):
        rotation = np.array([_value(scan, f"pose/rotation/{part}", float(part == "w")) for part in "wxyz"])
        translation = np.array([_value(scan, f"pose/translation/{axis}", 0.0) for axis in AXES])
        if not (abs(np.linalg.norm(rotation) - 1) < QUATERNION_TOLERANCE and np.isfinite(translation).all()):
            raise InputError(
                f"the pose of its scan {_value(scan, 'name', '')!r} is no rotation and shift: its quaternion is "
                f"{rotation.tolist()}, and should have length 1. Register the stations and export them again."
            )
        xyz = pye57.E57.to_global(xyz, rotation, translation)
        if translation.any() and no_return.any():  # they would now pass for points at the scanner
            fields["withheld"] = no_return.astype(np.uint8)
    if f"{system}InvalidState" in fields:
        xyz[fields.pop(f"{system}InvalidState") != 0] = np.nan

    columns = axis_columns(xyz)
    for name, values in fields.items():
        if name in COLOURS:
            columns[CHANNELS[COLOURS.index(name)]] = _colour_levels(values, name, scan)
        else:
            plain = name.partition(":")[2]  # without its extension's prefix
            columns[plain if plain and plain not in columns and plain not in fields else name] = values
    return columns


def _colour_levels(values: np.ndarray, name: str, scan: libe57.StructureNode) -> np.ndarray:
    """uint16 levels, since each scan has its own colour limits."""
    top = np.iinfo(values.dtype).max if values.dtype.kind == "u" else 1 if values.max() <= 1 else 255
    low = _value(scan, f"colorLimits/{name}Minimum", 0)
    high = _value(scan, f"colorLimits/{name}Maximum", top)
    low, high = (low, high) if high > low else (0, top)
    if values.dtype == np.uint8 and high > 1:  # some writers give the data's range as the limits
        return values * np.uint16(FULL_STEP)
    return (
        ((values.astype(np.float64) - low) * (65535 / (high - low))).round().clip(0, 65535).astype(np.uint16)
    )


def write_cloud(cloud: Cloud, path: Path) -> None:
    try:
        _write(cloud, path)
    except libe57.E57Exception as error:
        raise OSError(str(error).splitlines()[0]) from error


def _write(cloud: Cloud, path: Path) -> None:
    attributes = dict(cloud.attributes)
    fields = dict(zip(CARTESIAN, cloud.xyz.T, strict=True))
    if has_colour(attributes):
        fields |= {name: attributes.pop(channel) for name, channel in zip(COLOURS, CHANNELS, strict=True)}
    columns, recipes = pack(attributes, RULES)
    fields |= {name if name == "intensity" else f"{MARK}:{name}": values for name, values in columns.items()}

    image = libe57.ImageFile(os.fsencode(path), "w")
    try:
        scans = _write_root(image, Notes.of(cloud, recipes))
        scan = _describe_scan(image, cloud, fields)
        prototype = _structure(image, {name: _field_node(image, v.dtype) for name, v in fields.items()})
        points = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
        scan.set("points", points)
        scans.append(scan)
        arrays = {name: _buffer(v.dtype, min(len(cloud), BLOCK_POINTS)) for name, v in fields.items()}
        writer = points.writer(_buffers(image, arrays))
        for rows in block_slices(len(cloud)):
            count = rows.stop - rows.start
            for name, values in fields.items():
                arrays[name][:count] = values[rows]
            writer.write(count)
        writer.close()
    finally:
        image.close()


def _structure(
    image: libe57.ImageFile, content: dict[str, Any], into: libe57.StructureNode | None = None
) -> libe57.StructureNode:
    """A node for nested dictionaries of numbers, text and other nodes."""
    makers = {dict: _structure, str: libe57.StringNode, int: libe57.IntegerNode, float: libe57.FloatNode}
    node = libe57.StructureNode(image) if into is None else into
    for name, value in content.items():
        node.set(name, makers[type(value)](image, value) if type(value) in makers else value)
    return node


def _write_root(image: libe57.ImageFile, notes: Notes) -> libe57.VectorNode:
    """Fill in the file's header, and return its list of scans."""
    image.extensionsAdd("", libe57.E57_V1_0_URI)
    image.extensionsAdd(MARK, f"urn:{MARK}:e57")
    scans = libe57.VectorNode(image, True)
    header = {
        "formatName": "ASTM E57 3D Imaging Data File",
        "guid": f"{{{uuid.uuid4()}}}",
        "versionMajor": libe57.E57_FORMAT_MAJOR,
        "versionMinor": libe57.E57_FORMAT_MINOR,
        "coordinateMetadata": notes.crs or "",
        NOTES_FIELD: replace(notes, crs=None).to_json(),
        "data3D": scans,
        "images2D": libe57.VectorNode(image, True),
    }
    _structure(image, header, into=image.root())
    return scans


def _describe_scan(image: libe57.ImageFile, cloud: Cloud, fields: Columns) -> libe57.StructureNode:
    def limits(ranges: dict[str, Any]) -> dict[str, Any]:
        ends = {"Minimum": 0, "Maximum": 1}
        return {name + end: pair[index] for name, pair in ranges.items() for end, index in ends.items()}

    bounds = {axis: (float(v.min()), float(v.max())) for axis, v in axis_columns(cloud.xyz).items()}
    content: dict[str, Any] = {"guid": f"{{{uuid.uuid4()}}}", "cartesianBounds": limits(bounds)}
    if COLOURS[0] in fields:
        content["colorLimits"] = limits(dict.fromkeys(COLOURS, (0, 255)))
    if "intensity" in fields and len(known := fields["intensity"][np.isfinite(fields["intensity"])]):
        content["intensityLimits"] = limits({"intensity": (float(known.min()), float(known.max()))})
    return _structure(image, content)


def _field_node(image: libe57.ImageFile, dtype: np.dtype) -> libe57.Node:
    if dtype.kind == "f":
        return libe57.FloatNode(image, 0.0, libe57.E57_SINGLE if dtype.itemsize == 4 else libe57.E57_DOUBLE)
    return libe57.IntegerNode(image, 0, np.iinfo(dtype).min, np.iinfo(dtype).max)
