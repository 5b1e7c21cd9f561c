"""The one point cloud type."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Unit = Literal["m", "cm", "mm"]
Axis = Literal["x", "y", "z"]


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points exactly as read, with what is known about them.

    Attributes:
        xyz: (N, 3) float64 positions in `unit`.
        attributes: Per-point arrays by name, each of length N. Colour is `red`, `green` and `blue`;
            `synthetic` is true for points that a model added.
        crs: The coordinate reference system as WKT, if the file gave one.
        unit: The unit of `xyz`.
        up: The axis that points to the sky.
        dropped: Rows of the file left out because a coordinate was not finite.
    """

    xyz: np.ndarray
    attributes: dict[str, np.ndarray] = field(default_factory=dict)
    crs: str | None = None
    unit: Unit = "m"
    up: Axis = "z"
    dropped: int = 0

    def __len__(self) -> int:
        return len(self.xyz)
