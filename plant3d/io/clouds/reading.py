"""From any format's blocks to a `Cloud`."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from plant3d.cloud import METRES_PER_UNIT, Cloud, Unit, UpSetting, join_columns
from plant3d.errors import InputError
from plant3d.io.clouds.block import COPY_AGAIN, Block
from plant3d.io.clouds.columns import (
    AXES,
    fold_elements,
    missing_axes,
    name_by_content,
    standard_names,
    stated_unit,
)
from plant3d.io.clouds.formats import format_module
from plant3d.io.clouds.packing import unpack
from plant3d.io.colour import standardise_colour
from plant3d.io.crs import crs_units, parse_crs


def read(
    path: str | Path, unit: Unit | None = None, up: UpSetting = "auto", most_points: float = np.inf
) -> Cloud:
    """Read a LAS, LAZ, PLY, PCD, E57, NPY or text cloud, chosen by suffix.

    Positions stay exactly as stored. Rows whose position is not finite are counted in `dropped`.

    Args:
        path: The file.
        unit: The unit of its positions. By default the one that the file or its CRS gives, else metres.
        up: The axis that points to the sky, or `auto` to find it when measuring.
        most_points: Refuse a file with more, before it fills the memory.

    Raises:
        InputError: If the file is missing, empty, damaged or not a point cloud.
    """
    _check_settings(unit, up)
    with _explained(Path(path)):
        blocks, points = [], 0
        for block in _blocks(Path(path)):
            blocks.append(block)
            if (points := points + max(map(len, block.columns.values()))) > most_points:
                raise InputError(
                    f"has over {most_points:,} points. Thin it, or for a field use `plant3d corn`."
                )
        whole = replace(blocks[-1], columns=join_columns([block.columns for block in blocks]))
        del blocks, block
        cloud = _to_cloud(whole, unit, up)
        _check_any_finite(len(cloud))
    return cloud


def read_chunks(path: str | Path, unit: Unit | None = None, up: UpSetting = "auto") -> Iterator[Cloud]:
    """Like `read`, in consecutive pieces, for a scan too large to hold.

    Each piece is interpreted alone: one may lack an attribute that is unused in it, or be empty.
    """
    _check_settings(unit, up)
    with _explained(Path(path)):
        points = 0
        for block in _blocks(Path(path)):
            cloud = _to_cloud(block, unit, up)
            points += len(cloud)
            yield cloud
        _check_any_finite(points)


def _check_settings(unit: Unit | None, up: UpSetting) -> None:
    if unit is not None and unit not in METRES_PER_UNIT:
        raise InputError(f"Unknown unit {unit!r}. Use one of {', '.join(METRES_PER_UNIT)}.")
    if up not in get_args(UpSetting):
        raise InputError(f"Unknown up axis {up!r}. Use auto, x, y, z, -x, -y or -z.")


def _check_any_finite(points: int) -> None:
    if not points:
        raise InputError("has no point with finite x, y and z. Check the export's settings.")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Turn whatever a bad file raises into one message that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error.__cause__
    except OSError as error:
        raise InputError(
            f"{path}: cannot be opened ({error.strerror or error}). Check the path and its permissions."
        ) from error
    except (ValueError, LookupError, EOFError, OverflowError, TypeError, struct.error) as error:
        raise InputError(
            f"{path}: is damaged, or is not a {path.suffix[1:].upper()} file ({error}). {COPY_AGAIN}"
        ) from error


def _blocks(path: Path) -> Iterator[Block]:
    """At least one block, and no empty ones."""
    if path.is_dir():
        raise InputError("is a folder. Name a file in it.")
    if path.stat().st_size == 0:
        raise InputError(f"is empty. {COPY_AGAIN}")
    any_rows = False
    for block in format_module(path).read_blocks(path):
        if any(map(len, block.columns.values())):
            any_rows = True
            yield block
    if not any_rows:
        raise InputError("holds no points. Check the export's settings.")


def _to_cloud(block: Block, unit: Unit | None, up: UpSetting) -> Cloud:
    restored, columns = unpack(block.columns, block.notes.packed)
    columns = {name: values for name, values in columns.items() if name not in block.padding or values.any()}
    units = (unit, None) if unit else (block.notes.unit or stated_unit(columns), block.notes.z_unit)
    renamed = standard_names(columns)
    columns = {name if renamed[name] in restored else renamed[name]: columns[name] for name in columns}
    if not set(AXES) <= columns.keys():
        raise missing_axes(block.columns)

    xyz = np.empty((len(columns["x"]), 3))
    with np.errstate(invalid="ignore"):  # signalling NaNs
        for index, axis in enumerate(AXES):
            xyz[:, index] = columns.pop(axis)
    cloud = Cloud(xyz, fold_elements(columns) | restored, faces=block.faces)
    if not np.isfinite(xyz).all():
        cloud = cloud.select(np.flatnonzero(np.isfinite(xyz).all(axis=1)))

    attributes = standardise_colour(cloud.attributes if block.named else name_by_content(cloud.attributes))
    if "synthetic" in attributes:
        attributes["synthetic"] = _as_flag(attributes["synthetic"])
    known = bool(units[0] or block.in_metres or parse_crs(block.notes.crs))
    unit, z_unit = (units[0], units[1]) if units[0] else crs_units(block.notes.crs)
    return replace(
        cloud,
        attributes=attributes,
        crs=block.notes.crs,
        unit=unit,
        z_unit=z_unit,
        unit_assumed=not known,
        up=up,
        dropped=len(xyz) - len(cloud),
        encoding=block.encoding,
    )


def _as_flag(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "U":
        return values > 0
    words = np.strings.lower(values)
    flags = np.isin(words, ("true", "yes", "1"))
    unknown = values[~flags & ~np.isin(words, ("false", "no", "0", ""))]
    if len(unknown):
        raise InputError(
            f"its synthetic column holds '{unknown[0]}'. Use 1 for added points and 0 for others."
        )
    return flags
