"""Names that last across visits, from a planting map or an earlier `plants.csv`."""

from collections import Counter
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

NAME_COLUMNS = ("plant_id", "plant id", "id", "name")
PLACE_COLUMNS = (("x", "y"), ("easting", "northing"), ("longitude", "latitude"), ("lon", "lat"))
FARTHEST_M = 0.15


@dataclass(frozen=True)
class PlantingMap:
    """Names, and their (N, 2) positions."""

    path: Path
    names: list[str]
    xy: np.ndarray
    in_degrees: bool

    @classmethod
    def read(cls, path: Path) -> Self:
        rows = read_table(path, "plant", NAME_COLUMNS)
        columns = next((pair for pair in PLACE_COLUMNS if any(row.keys() >= set(pair) for row in rows)), None)
        if columns is None:
            raise InputError(f"{path} has no plants with positions. Give it the columns plant, x and y.")
        names = [row["plant"] for row in rows]
        if repeated := [name for name, times in Counter(names).items() if times > 1]:
            raise InputError(f"{path} names {repeated[0]} twice. Give each plant one row.")
        xy = np.array([[number_in(row, column, path, row["plant"]) for column in columns] for row in rows])
        return cls(path, names, xy, columns[0].startswith("lon"))

    def placed_in(self, sample: Cloud) -> np.ndarray:
        """(N, 2) the positions in the scan's coordinates, some of which must lie in it."""
        if self.in_degrees and not sample.crs:
            raise InputError(
                f"{self.path} is in degrees, but the scan has no CRS. Give x and y in its coordinates."
            )
        with naming(self.path):
            xy = reproject(self.xy, WGS84, sample.crs) if self.in_degrees and sample.crs else self.xy
        extent = horizontal(sample.xyz, sample.up)
        if (
            not np.isfinite(xy).all()
            or not ((xy >= extent.min(axis=0)) & (xy <= extent.max(axis=0))).all(axis=1).any()
        ):
            raise InputError(
                f"No plant in {self.path} lies in the scan, which is around {extent.mean(axis=0).round(1).tolist()}. "
                "Give x and y in the scan's coordinates."
            )
        return xy

    def name(self, found: np.ndarray, sample: Cloud) -> tuple[list[str], pd.DataFrame]:
        """Names for the plants at (M, 2), and the table of those on the map that were not found.

        A plant and a name match if each is the other's nearest, within 15 cm, so that a gap cannot shift a row's
        names. Any other plant gets a name that is not on the map.
        """
        xy = self.placed_in(sample)
        distance, nearest = KDTree(xy).query(found)
        mutual = KDTree(found).query(xy)[1][nearest] == np.arange(len(found))
        matched = mutual & (distance * sample.metres_per_unit[0] <= FARTHEST_M)
        taken = set(self.names)
        unused = (name for number in count(1) if (name := f"new_{number}") not in taken)
        names = [
            self.names[row] if match else next(unused) for row, match in zip(nearest, matched, strict=True)
        ]
        table = pd.DataFrame({"plant": self.names, "x": xy[:, 0], "y": xy[:, 1]})
        return names, table.drop(index=nearest[matched]).reset_index(drop=True)
