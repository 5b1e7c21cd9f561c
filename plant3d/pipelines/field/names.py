"""Names that last across visits, from a planting map or an earlier table of results."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from plant3d.cloud import Cloud
from plant3d.errors import InputError, naming
from plant3d.geometry.single_plant import horizontal
from plant3d.io.crs import WGS84, reproject
from plant3d.io.tables import number_in, read_table
from plant3d.pipelines.trait_tables import MISSING

PLACE_COLUMNS = (
    ("x", "y"),
    ("easting", "northing"),
    ("longitude", "latitude"),
    *((longitude, "lat") for longitude in ("lon", "long", "lng")),
)
FARTHEST_M = 0.15
Rows = Sequence[dict[str, str]]


def name_columns(key: str) -> tuple[str, ...]:
    return (key, f"{key}_id", f"{key}id", f"{key}_no", f"{key}_number", "id", "name")


def place_columns(rows: Rows) -> tuple[str, str] | None:
    return next(
        (
            pair
            for pair in PLACE_COLUMNS
            if any(row.keys() >= set(pair) and any(map(row.get, pair)) for row in rows)
        ),
        None,
    )


@dataclass(frozen=True)
class Places:
    """(N, 2) positions from a table, and whether its header says that they are in degrees."""

    path: Path
    xy: np.ndarray
    in_degrees: bool

    @classmethod
    def of(cls, rows: Rows, names: Sequence[str], path: Path) -> Self:
        if (columns := place_columns(rows)) is None:
            raise InputError(
                f"{path} has no positions. Give it the columns x and y, or longitude and latitude."
            )
        xy = [
            [number_in(row, column, path, name) for column in columns]
            for row, name in zip(rows, names, strict=True)
        ]
        return cls(path, np.array(xy), columns[1].startswith("lat"))

    def placed_in(self, sample: Cloud) -> np.ndarray:
        """(N, 2) the positions in the scan's coordinates, some of which must lie in it."""
        if self.in_degrees and not sample.crs:
            raise InputError(
                f"{self.path} is in degrees, but the scan has no CRS. Give x and y in its coordinates."
            )
        extent = horizontal(sample.xyz, sample.up)
        candidates = [] if self.in_degrees else [self.xy]
        if sample.crs and (np.abs(self.xy) <= [180, 90]).all():  # a GIS calls degrees x and y too
            with naming(self.path):
                candidates.append(reproject(self.xy, WGS84, sample.crs))
        for xy in candidates:
            if (
                np.isfinite(xy).all()
                and ((xy >= extent.min(axis=0)) & (xy <= extent.max(axis=0))).all(axis=1).any()
            ):
                return xy
        raise InputError(
            f"No position in {self.path} lies in the scan, which is around {extent.mean(axis=0).round(1).tolist()}. "
            "Give x and y in the scan's coordinates, and check that they are not swapped."
        )


@dataclass(frozen=True)
class PlantingMap:
    """Names and their places. `key` says what they are names of: `plant` or `tree`."""

    key: str
    names: list[str]
    places: Places

    @classmethod
    def read(cls, path: Path, key: str = "plant") -> Self:
        rows = read_table(path, key, name_columns(key) + name_columns("plant"))
        names = [row[key] for row in rows]
        if repeated := [name for name, times in Counter(names).items() if times > 1]:
            raise InputError(f"{path} names {repeated[0]} twice. Give each {key} one row.")
        return cls(key, names, Places.of(rows, names, path))

    def name(
        self, found: np.ndarray, sample: Cloud, farthest_m: float = FARTHEST_M
    ) -> tuple[list[str], pd.DataFrame]:
        """Names for the plants at (M, 2), and the table of those on the map that were not found.

        A plant and a name match if each is the other's nearest, within `farthest_m`, so that a gap cannot shift a
        row's names. Any other plant gets a name that is not on the map.
        """
        xy = self.places.placed_in(sample)
        distance, nearest = KDTree(xy).query(found)
        mutual = KDTree(found).query(xy)[1][nearest] == np.arange(len(found))
        matched = mutual & (distance * sample.metres_per_unit[0] <= farthest_m)
        taken = set(self.names)
        unused = (name for number in count(1) if (name := f"new_{number}") not in taken)
        names = [
            self.names[row] if match else next(unused) for row, match in zip(nearest, matched, strict=True)
        ]
        table = pd.DataFrame({self.key: self.names, "x": xy[:, 0], "y": xy[:, 1]})
        return names, table.drop(index=nearest[matched]).reset_index(drop=True)


def missing_line(missing: pd.DataFrame | None) -> list[str]:
    """What a summary says of the names that were not found."""
    if missing is None or missing.empty:
        return []
    more = f" and {len(missing) - 20} more" * (len(missing) > 20)
    return [f"Not found, and listed in {MISSING}: {', '.join(missing.iloc[:20, 0])}{more}."]
