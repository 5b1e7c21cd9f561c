"""LAS and LAZ, through laspy."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import laspy
import lazrs
import numpy as np
from laspy.point.dims import DimensionInfo, DimensionKind
from laspy.vlrs.vlrlist import VLRList

from plant3d.cloud import METRES_PER_UNIT, Cloud, cast_exactly, join_columns
from plant3d.errors import DataLossWarning, InputError
from plant3d.io.clouds.block import BLOCK_POINTS, COPY_AGAIN, Block, block_slices
from plant3d.io.clouds.columns import AXES
from plant3d.io.clouds.las_counts import check_point_count
from plant3d.io.clouds.las_records import read_notes, write_notes
from plant3d.io.clouds.notes import MARK, Notes
from plant3d.io.clouds.packing import UP_TO_64_BITS, ColumnRules, Columns, Recipes, pack
from plant3d.io.colour import CHANNELS, FULL_STEP, colour_step, has_colour, widen_colour

RAW_AXES = ("X", "Y", "Z")
RETURNS = ("return_number", "number_of_returns")
EVLR_HEADER_BYTES = 60
LARGEST_STEP_COUNT = 2**31 - 2
COARSEST_STEP_M, DEGREE_M, FEWEST_STEPS = 1e-4, 1e5, 2000


@dataclass(frozen=True)
class LasEncoding:
    """The source's header, and what its 8-bit colour was multiplied by."""

    header: laspy.LasHeader
    colour_step: int


def read_blocks(path: Path) -> Iterator[Block]:
    try:
        with laspy.open(path, read_evlrs=False) as reader:
            yield from _blocks(reader, path)
    except (laspy.LaspyException, lazrs.LazrsError) as error:
        raise InputError(f"is cut short, damaged or not a LAS file ({error}). {COPY_AGAIN}") from error


def _blocks(reader: laspy.LasReader, path: Path) -> Iterator[Block]:
    header = reader.header
    check_point_count(header, path)
    if header.number_of_evlrs:
        if header.start_of_first_evlr + header.number_of_evlrs * EVLR_HEADER_BYTES > path.stat().st_size:
            raise InputError(f"is cut short: the records after its points are missing. {COPY_AGAIN}")
        reader.read_evlrs()
    notes = read_notes(header)
    names = [name for name in header.point_format.dimension_names if name not in (*RAW_AXES, *notes.filled)]
    padding = frozenset(header.point_format.standard_dimension_names)
    step = 0  # until colour is seen
    photogrammetric = None
    for points in reader.chunk_iterator(BLOCK_POINTS):
        columns = {name: np.array(points[name]) for name in (*AXES, *names)}
        if photogrammetric is None:
            photogrammetric = columns["synthetic"].all() and _flagged_by_another_program(header, path)
        if photogrammetric:
            columns["input_synthetic"] = columns.pop("synthetic")
        if has_colour(columns):
            levels = np.stack([columns[name] for name in CHANNELS]).astype(np.uint16, copy=False)
            if levels.any():
                step = max(step, colour_step(levels) or FULL_STEP)
        unused = padding - set(CHANNELS) if step else padding
        yield Block(columns, notes, LasEncoding(header, step or FULL_STEP), unused)


def _flagged_by_another_program(header: laspy.LasHeader, path: Path) -> bool:
    """LAS's `synthetic` also marks points from photogrammetry. If it is on every point, that is what it means."""
    if header.generating_software.startswith(MARK) or header.vlrs.get_by_id(MARK):
        return False
    with laspy.open(path, read_evlrs=False) as reader:
        return all(np.all(points["synthetic"]) for points in reader.chunk_iterator(BLOCK_POINTS))


def write_cloud(cloud: Cloud, path: Path) -> None:
    header, columns, _ = _layout(cloud)
    _write(
        header, (_record(header, cloud.xyz[rows], columns, rows) for rows in block_slices(len(cloud))), path
    )


def write_chunks(chunks: Iterable[Cloud], like: Cloud, path: Path) -> None:
    """Write a cloud too large to hold. `like` has its CRS, its extent, and its numeric attributes' extremes."""
    header, _, encode = _layout(like)
    _write(
        header, (_record(header, c.xyz, encode(c.attributes), slice(None)) for c in chunks if len(c)), path
    )


def _layout(cloud: Cloud) -> tuple[laspy.LasHeader, Columns, Callable[[Columns], Columns]]:
    """A header for the cloud, its raw columns, and a function that makes the same columns of other points."""
    source = cloud.encoding if isinstance(cloud.encoding, LasEncoding) else None
    step = source.colour_step if source else FULL_STEP
    attributes = widen_colour(cloud.attributes, step)
    header = _new_header(source.header if source else None, attributes)
    if not (source and _grid_holds(header, cloud.xyz, ~cloud.synthetic)):
        header.scales, header.offsets = _fine_grid(cloud)
    elif cloud.synthetic.any() and not _grid_holds(header, cloud.xyz[cloud.synthetic]):
        _refine_grid(header, cloud)

    native, recipes = _native_columns(attributes, header.point_format)
    unused = [name for name in header.point_format.extra_dimension_names if name not in native]
    if unused:
        header.remove_extra_dims(unused)
    # laspy also answers to older spellings of the standard names, and to its packed bytes.
    reserved = {*header.point_format.dimension_names, *header.point_format.dtype().names}
    rules = ColumnRules(UP_TO_64_BITS, r"[^ -~]", 32, reserved | laspy.point.dims.OLD_LASPY_NAMES.keys())
    extra, extra_recipes = pack({k: v for k, v in attributes.items() if k not in native}, rules)
    if extra:
        header.add_extra_dims([laspy.ExtraBytesParams(name, values.dtype) for name, values in extra.items()])
    filled = [name for name in RETURNS if name not in native]
    write_notes(header, replace(Notes.of(cloud, recipes | extra_recipes), filled=filled))

    def encode(others: Columns) -> Columns:
        others = join_columns([{k: v[:0] for k, v in attributes.items()}, widen_colour(others, step)])
        raw = _native_columns({name: others[name] for name in native}, header.point_format)[0]
        if unfit := sorted(native.keys() - raw.keys()):
            raise InputError(
                f"The values of {unfit[0]!r} do not all fit LAS's field of that name. Rename it."
            )
        return raw | pack({name: others[name] for name in attributes if name not in native}, rules)[0]

    return header, native | extra, encode


def _write(header: laspy.LasHeader, records: Iterable[laspy.PackedPointRecord], path: Path) -> None:
    compress = path.suffix.lower() == ".laz"
    try:
        with (
            path.open("wb") as file,
            laspy.LasWriter(file, header, do_compress=compress, closefd=False) as writer,
        ):
            for record in records:
                writer.write_points(record)
            if header.evlrs:
                writer.write_evlrs(header.evlrs)
    except lazrs.LazrsError as error:
        raise OSError(str(error)) from error


def _record(
    header: laspy.LasHeader, xyz: np.ndarray, columns: Columns, rows: slice
) -> laspy.PackedPointRecord:
    points = laspy.PackedPointRecord.zeros(len(xyz), header.point_format)
    for name, steps in zip(RAW_AXES, _grid_steps(header, xyz).T, strict=True):
        points[name] = steps.round()
    for name, values in columns.items():
        # Through the record, laspy would scale the raw values again; only bit fields need it.
        target = points.array if name in points.array.dtype.names else points
        target[name] = values[rows]
    # The format counts returns from 1, also where there was no pulse.
    number, total = (np.array(points[name]) for name in RETURNS)
    points[RETURNS[0]] = number = number.clip(min=1)
    points[RETURNS[1]] = np.where(total == 0, number, total)
    return points


def _new_header(source: laspy.LasHeader | None, attributes: Columns) -> laspy.LasHeader:
    """The source's header where there is one, with a point format that has room for colour."""
    if source is None:
        point_format = (8 if "nir" in attributes else 7) if has_colour(attributes) else 6
        header = laspy.LasHeader(version="1.4", point_format=point_format)
    else:
        header = deepcopy(source)
        version = max(header.version, laspy.header.Version(1, 1))  # laspy reads 1.0 but does not write it
        point_format = header.point_format
        with_colour = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}.get(point_format.id)
        if has_colour(attributes) and with_colour:
            version = max(version, laspy.header.Version(1, 2))
            point_format = laspy.PointFormat(with_colour)
        if version != header.version or point_format is not header.point_format:
            header.set_version_and_point_format(version, point_format)
        # A COPC index describes the order of the old file's points.
        header.vlrs[:] = [record for record in header.vlrs if record.user_id != "copc"]
        header.evlrs = VLRList(record for record in header.evlrs or () if record.user_id != "copc")
        header.start_of_first_evlr = header.number_of_evlrs = 0
    header.generating_software = "plant3d"
    return header


def _grid_steps(header: laspy.LasHeader, xyz: np.ndarray) -> np.ndarray:
    return (xyz - header.offsets) / header.scales


def _grid_holds(header: laspy.LasHeader, xyz: np.ndarray, exact: np.ndarray | bool = True) -> bool:
    """Whether every point is in range of the header's grid, and the `exact` ones lie on it."""
    steps = _grid_steps(header, xyz)
    if max(steps.max(), -steps.min()) > LARGEST_STEP_COUNT:
        return False
    steps -= steps.round()
    return bool((abs(steps) < 1e-3).all(where=np.reshape(exact, (-1, 1))))


def _refine_grid(header: laspy.LasHeader, cloud: Cloud) -> None:
    """Halve the source's steps until added points keep their places. Measured ones stay on them, to the last bit."""
    low, high = cloud.xyz.min(axis=0), cloud.xyz.max(axis=0)
    metres = np.array(
        [METRES_PER_UNIT.get(u, DEGREE_M) for u in (*[cloud.unit] * 2, cloud.z_unit or cloud.unit)]
    )
    wanted = min(COARSEST_STEP_M, ((high - low) * metres).max() / FEWEST_STEPS or np.inf) / metres
    halvings = np.ceil(np.log2(header.scales / wanted) - 1e-9)

    def possible(offsets: np.ndarray) -> np.ndarray:
        steps = np.maximum(np.maximum(high - offsets, offsets - low) / header.scales, 1)
        return np.floor(np.log2(LARGEST_STEP_COUNT / steps))

    middle = header.offsets + _grid_steps(header, (low + high) / 2).round() * header.scales
    header.offsets = np.where(possible(header.offsets) < halvings, middle, header.offsets)
    header.scales = header.scales / 2 ** np.minimum(halvings, possible(header.offsets)).clip(min=0)


def _fine_grid(cloud: Cloud) -> tuple[np.ndarray, np.ndarray]:
    """Scales and offsets: steps of at most 0.1 mm and a 100,000th of the cloud, as far as 32 bits reach."""
    low, high = cloud.xyz.min(axis=0), cloud.xyz.max(axis=0)
    coarsest = np.array([1e-9, 1e-9, 1e-4] if cloud.unit == "degree" else [1e-4] * 3)
    size = (high - low).max() or 1.0
    wanted = np.minimum(coarsest, 10 ** np.floor(np.log10(size) - 5))
    reachable = 10 ** np.ceil(np.log10(np.maximum((high - low) / 4e9, wanted / 2)))
    scales = np.maximum(wanted, reachable)
    if (scales > coarsest * 1.5).any():
        message = f"LAS holds a cloud this wide only in steps of {scales.max():g}. PLY keeps every digit."
        warnings.warn(message, DataLossWarning, stacklevel=4)
    return scales, np.round((low + high) / 2 / (scales * 1e6)) * (scales * 1e6)


def _native_columns(attributes: Columns, point_format: laspy.PointFormat) -> tuple[Columns, Recipes]:
    """Raw values of the attributes that a dimension of the same name holds exactly."""
    native, recipes = {}, {}
    for dimension in point_format.dimensions:
        name = dimension.name
        if name in RAW_AXES or name not in attributes:
            continue
        values = attributes[name]
        if (raw := _raw_values(values, dimension)) is None:
            continue
        native[name] = raw
        retyped = raw.dtype != values.dtype and dimension.scales is None and name != "synthetic"
        if retyped or (dimension.is_standard and not raw.any()):  # all zero would read as unused
            recipes[name] = {"columns": [name], "shape": values.shape[1:], "type": values.dtype.name}
    return native, recipes


def _raw_values(values: np.ndarray, dimension: DimensionInfo) -> np.ndarray | None:
    shape = (dimension.num_elements,) if dimension.num_elements > 1 else ()
    if values.shape[1:] != shape or values.dtype.kind not in "biuf":
        return None
    if dimension.kind == DimensionKind.BitField:
        raw = cast_exactly(values, np.uint8)
        return raw if raw is not None and raw.max() <= dimension.max else None
    if dimension.scales is not None:
        steps = ((values - dimension.offsets) / dimension.scales).round()
        if not np.array_equal(steps * dimension.scales + dimension.offsets, values):
            return None
        values = steps
    return cast_exactly(values, dimension.dtype.base)
