"""The one point cloud type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from plant3d.errors import InputError

Unit = Literal["m", "cm", "mm", "ft", "us-ft", "degree"]
Axis = Literal["x", "y", "z", "-x", "-y", "-z"]
UpSetting = Literal["auto", "x", "y", "z", "-x", "-y", "-z"]

METRES_PER_UNIT: dict[Unit, float] = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937}


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points exactly as read, with what is known about them.

    Attributes:
        xyz: (N, 3) float64 positions in `unit`.
        attributes: Per-point arrays by name, each (N,) or (N, ...). Colour is `red`, `green` and `blue`,
            uint8 from 0 to 255; `synthetic` is true for points that a model added.
        crs: The coordinate reference system as WKT, if the file gave one.
        unit: The unit of `xyz`.
        up: The axis that points to the sky, or `auto` to find it when measuring.
        dropped: Rows of the file left out because a coordinate was not finite.
        z_unit: The unit of z where the CRS gives it another than x and y.
        encoding: How the source file stored its points, so that the same format can repeat it.
        unit_assumed: Neither the file nor its reader said what the unit is.
        faces: (F, 3) the rows of each triangle's corners, if the points are a mesh's vertices.
    """

    xyz: np.ndarray
    attributes: dict[str, np.ndarray] = field(default_factory=dict)
    crs: str | None = None
    unit: Unit = "m"
    up: UpSetting = "auto"
    dropped: int = 0
    z_unit: Unit | None = None
    encoding: Any = field(default=None, repr=False)
    unit_assumed: bool = False
    faces: np.ndarray | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        xyz = np.asarray(self.xyz, dtype=np.float64)
        if xyz.ndim != 2 or xyz.shape[1] != 3:
            raise InputError(f"Positions have shape {xyz.shape}. Give an (N, 3) array.")
        attributes = {name: np.asarray(values) for name, values in self.attributes.items()}
        for name, values in attributes.items():
            if values.shape[:1] != (len(xyz),):
                raise InputError(
                    f"Attribute {name!r} has shape {values.shape} for {len(xyz)} points. Give a row a point."
                )
        object.__setattr__(self, "xyz", xyz)
        object.__setattr__(self, "attributes", attributes)

    def __len__(self) -> int:
        return len(self.xyz)

    @property
    def synthetic(self) -> np.ndarray:
        """(N,) bool, true for points that a model added; all false without that attribute."""
        return self.attributes.get("synthetic", np.zeros(len(self), bool)).astype(bool, copy=False)

    @property
    def simulated(self) -> bool:
        """Whether plant3d's simulator made the points, which it marks with a `simulated` attribute."""
        return bool(np.any(self.attributes.get("simulated", False)))

    @property
    def metres_per_unit(self) -> np.ndarray:
        """(3,) factors that turn x, y and z into metres. Longitude and latitude have none."""
        if self.unit == "degree":
            raise InputError(
                "The positions are longitude and latitude, which have no fixed length. "
                "Reproject the cloud to a CRS in metres, such as its UTM zone."
            )
        return np.array([METRES_PER_UNIT[unit] for unit in (self.unit, self.unit, self.z_unit or self.unit)])

    def select(self, rows: np.ndarray | slice) -> "Cloud":
        """The points picked by a mask, indices or a slice, with their attributes and the faces that stay whole."""
        attributes, faces = {name: values[rows] for name, values in self.attributes.items()}, self.faces
        xyz = self.xyz[rows]
        if faces is not None:
            renumbered = np.full(len(self), -1)
            renumbered[rows] = np.arange(len(xyz))
            faces = renumbered[faces][(renumbered[faces] >= 0).all(axis=1)]
        return replace(self, xyz=xyz, attributes=attributes, faces=faces)

    def with_added(self, xyz: ArrayLike, attributes: Mapping[str, ArrayLike] | None = None) -> "Cloud":
        """These points, first and untouched, followed by made-up ones with `synthetic` true.

        Args:
            xyz: (M, 3) positions in this cloud's coordinates.
            attributes: (M, ...) values of the added points. Where either set of points lacks an
                attribute, it gets NaN for floats, and zero or empty text otherwise.
        """
        given = {name: np.asarray(values) for name, values in (attributes or {}).items()}
        for name in given.keys() & self.attributes.keys():
            narrowed = cast_exactly(given[name], self.attributes[name].dtype)
            given[name] = given[name] if narrowed is None else narrowed
        added = Cloud(np.asarray(xyz), given)
        joined = join_columns(
            [
                self.attributes | {"synthetic": self.synthetic},
                added.attributes | {"synthetic": np.ones(len(added), bool)},
            ]
        )
        return replace(self, xyz=np.concatenate([self.xyz, added.xyz]), attributes=joined)


def join_columns(parts: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Tables end to end. A column that a table lacks is filled with NaN for floats, otherwise zero."""
    if len(parts) == 1:
        return dict(parts[0])

    def column(part: Mapping[str, np.ndarray], name: str, like: np.ndarray) -> np.ndarray:
        if name in part:
            return part[name]
        shape = (len(next(iter(part.values()))), *like.shape[1:])
        return np.full(shape, np.nan, like.dtype) if like.dtype.kind == "f" else np.zeros(shape, like.dtype)

    examples = {name: values for part in parts for name, values in part.items()}
    return {
        name: np.concatenate([column(part, name, like) for part in parts]) for name, like in examples.items()
    }


def cast_exactly(values: np.ndarray, dtype: np.dtype | type | str) -> np.ndarray | None:
    """`values` as the numeric type `dtype`, or None if that would change any of them."""
    if values.dtype == dtype:
        return values
    if values.dtype.kind not in "biuf" or np.dtype(dtype).kind not in "biuf":
        return None
    with np.errstate(invalid="ignore", over="ignore"):
        cast = values.astype(dtype)
        # Comparing alone would round 64-bit integers, and casting back alone would miss a wrapped sign.
        same = (cast == values) & (cast.astype(values.dtype) == values)
    return cast if (same | (np.isnan(cast) & np.isnan(values))).all() else None
