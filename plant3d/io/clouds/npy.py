"""NPY: an (N, 3 or more) array of numbers, or a structured array with fields x, y and z."""

from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError

import numpy as np

from plant3d.cloud import Cloud
from plant3d.errors import InputError
from plant3d.io.clouds.block import COPY_AGAIN, Block, block_slices, check_nothing_follows
from plant3d.io.clouds.columns import axis_columns, positional_names
from plant3d.io.clouds.notes import Notes
from plant3d.io.clouds.packing import UP_TO_64_BITS, ColumnRules, pack
from plant3d.io.clouds.records import to_columns, to_records

RULES = ColumnRules((*UP_TO_64_BITS, "b1", "f2"), forbidden=r"[^ -~]", holds_text=True)
MOST_COLUMNS = 64  # beyond which it is an image, or points that lie along the wrong axis


def read_blocks(path: Path) -> Iterator[Block]:
    try:
        array: np.memmap = np.lib.format.open_memmap(path, mode="r")  # never unpickles
    except (ValueError, SyntaxError, TokenError) as error:
        if "Python objects" in str(error):
            raise InputError(
                "holds pickled Python objects, which are unsafe to load. Save a numeric (N, 3) array instead."
            ) from error
        raise InputError(f"is cut short or not an NPY file ({error}). {COPY_AGAIN}") from error
    with path.open("rb") as file:
        file.seek(array.offset + array.nbytes)
        check_nothing_follows(file, len(array) if array.ndim else 0)
    notes = Notes.beside(path)
    if array.dtype.names and array.ndim:
        flat = array.reshape(-1)
        yield from (Block(to_columns(flat[rows]), notes) for rows in block_slices(len(flat)))
        return
    if array.ndim != 2 or not 3 <= array.shape[1] <= MOST_COLUMNS or array.dtype.kind not in "iuf":
        raise InputError(
            f"is not a point cloud: it holds {array.dtype} of shape {array.shape}. "
            "Save an (N, 3) array of numbers, with a row for each point."
        )
    names = positional_names(array.shape[1])
    for rows in block_slices(len(array)):
        columns = np.array(array[rows].T, array.dtype.newbyteorder("="), order="C")
        yield Block(dict(zip(names, columns, strict=True)), notes, named=False)


def write_cloud(cloud: Cloud, path: Path) -> Notes:
    columns, recipes = pack(cloud.attributes, RULES)
    with path.open("wb") as file:  # given a name, NumPy would append .npy to .NPY
        np.save(file, to_records(axis_columns(cloud.xyz) | columns) if columns else cloud.xyz)
    return Notes.of(cloud, recipes)
