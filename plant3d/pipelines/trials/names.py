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

from plant3d.errors import InputError, naming
from plant3d.geometry.frames import ScanArea
from plant3d.io.crs import WGS84
from plant3d.io.tables.cells import is_number
from plant3d.io.tables.files import LAYER_CRS
from plant3d.io.tables.reading import number_in, read_table
from plant3d.pipelines.file_names import MISSING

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
    """(N, 2) positions from a table, or (N, 3) with z; whether its header says degrees; a layer's CRS."""

    path: Path
    coordinates: np.ndarray
    in_degrees: bool
    crs: str | None = None

    @classmethod
    def of(cls, rows: Rows, names: Sequence[str], path: Path) -> Self:
        if (columns := place_columns(rows)) is None:
            raise InputError(
                f"{path} has no positions. Give it the columns x and y, or longitude and latitude."
            )
        axes = [*columns, *["z"] * (columns[0] == "x" and all(is_number(row.get("z", "")) for row in rows))]
        places = [
            [number_in(row, axis, path, name) for axis in axes] for row, name in zip(rows, names, strict=True)
        ]
        return cls(path, np.array(places), columns[1].startswith("lat"), rows[0].get(LAYER_CRS) or None)

    def placed_in(self, area: ScanArea) -> np.ndarray:
        """(N, 2) the local positions, some of which must lie in the scan."""
        frame, xy = area.frame, self.coordinates[:, :2]
        if self.in_degrees and not frame.crs:
            raise InputError(
                f"{self.path} is in degrees, but the scan has no CRS. Give x and y in its coordinates."
            )
        candidates = []
        with naming(self.path):
            if self.crs and frame.crs:
                candidates.append(frame.from_crs(xy, self.crs))
            could_be_degrees = frame.crs and (np.abs(xy) <= [180, 90]).all()  # a GIS calls them x and y too
            if not (candidates or self.in_degrees or (could_be_degrees and frame.earth_centred)):
                candidates.append(frame.from_map(self.coordinates))
            if could_be_degrees:
                candidates.append(frame.from_crs(xy, WGS84))
        for local in candidates:
            inside = (local >= area.xy.min(axis=0)) & (local <= area.xy.max(axis=0))
            if np.isfinite(local).all() and inside.all(axis=1).any():
                return local
        raise InputError(
            f"No position in {self.path} lies in the scan, which is around {area.middle()}. "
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
        self, found: np.ndarray, area: ScanArea, farthest_m: float | np.ndarray = FARTHEST_M
    ) -> tuple[list[str], pd.DataFrame]:
        """Names for the plants at local (M, 2), and the table of those on the map that were not found.

        A plant and a name match if each is the other's nearest, within `farthest_m`, so that a gap cannot shift a
        row's names. Any other plant gets a name that is not on the map.
        """
        xy = self.places.placed_in(area)
        distance, nearest = KDTree(xy).query(found)
        mutual = KDTree(found).query(xy)[1][nearest] == np.arange(len(found))
        matched = mutual & (distance <= farthest_m)
        taken = set(self.names)
        unused = (name for number in count(1) if (name := f"new_{number}") not in taken)
        names = [
            self.names[row] if match else next(unused) for row, match in zip(nearest, matched, strict=True)
        ]
        table = pd.DataFrame({self.key: self.names} | area.frame.map_table(xy))
        return names, table.drop(index=nearest[matched]).reset_index(drop=True)

    def places_of(self, missing: pd.DataFrame, area: ScanArea) -> np.ndarray:
        """(M, 2) local positions of the names that were not found."""
        return self.places.placed_in(area)[np.isin(self.names, missing[self.key])]


def missing_line(missing: pd.DataFrame | None) -> list[str]:
    """What a summary says of the names that were not found."""
    if missing is None or missing.empty:
        return []
    more = f" and {len(missing) - 20} more" * (len(missing) > 20)
    return [f"Not found, and listed in {MISSING}: {', '.join(missing.iloc[:20, 0])}{more}."]
