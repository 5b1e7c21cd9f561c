"""What a format's reader hands back, and how it reports a file that does not match its header."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from plant3d.errors import InputError
from plant3d.io.clouds.notes import Notes

# Bounds memory, and keeps a header that promises billions of points from allocating them.
BLOCK_POINTS = 500_000
SURPLUS_BYTES = 2**20
COPY_AGAIN = "Copy or export it again."


@dataclass
class Block:
    """Consecutive rows of a file, before names, colours and units are settled.

    Attributes:
        columns: (N, ...) arrays under the file's own names, coordinates included.
        notes: What the file says about itself.
        encoding: Becomes `Cloud.encoding`.
        padding: Columns that the format has whether or not they are used; left out if all zero.
        named: False if the file has no column names, so that they are `x`, `y`, `z`, `column_4`...
        faces: (F, 3) corners by row, if this is a whole mesh.
        in_metres: The format itself says so.
    """

    columns: dict[str, np.ndarray]
    notes: Notes = field(default_factory=Notes)
    encoding: Any = None
    padding: frozenset[str] = frozenset()
    named: bool = True
    faces: np.ndarray | None = None
    in_metres: bool = False


def block_slices(count: int, size: int = BLOCK_POINTS) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def check_count(promised: int, found: int) -> None:
    if found < promised:
        raise InputError(f"is cut short: it promises {promised:,} points but holds {found:,}. {COPY_AGAIN}")


def understated(promised: int) -> InputError:
    return InputError(
        f"its header promises {promised:,} points, but it holds more, as when writing was interrupted. {COPY_AGAIN}"
    )


def check_nothing_follows(file: BinaryIO, promised: int, least: int = 1, end: int | None = None) -> None:
    """Refuse a file that goes on for at least `least` bytes before `end` with anything but padding."""
    rest = file.read(SURPLUS_BYTES if end is None else min(max(end - file.tell(), 0), SURPLUS_BYTES))
    if len(rest) >= least and rest.strip(b"\0 \t\r\n\x1a"):
        raise understated(promised)
