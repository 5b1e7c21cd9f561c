"""What a format's reader hands back, and how it reports a file that ends early."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plant3d.errors import InputError
from plant3d.io.notes import Notes

# Bounds memory, and keeps a header that promises billions of points from allocating them.
BLOCK_POINTS = 500_000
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
    """

    columns: dict[str, np.ndarray]
    notes: Notes = field(default_factory=Notes)
    encoding: Any = None
    padding: frozenset[str] = frozenset()
    named: bool = True


def block_slices(count: int, size: int = BLOCK_POINTS) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def check_count(promised: int, found: int) -> None:
    if found < promised:
        raise InputError(f"is cut short: it promises {promised:,} points but holds {found:,}. {COPY_AGAIN}")
