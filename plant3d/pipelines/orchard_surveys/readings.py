"""Field readings of leaf area index, and the trees that they belong to."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from plant3d.errors import InputError
from plant3d.geometry.frames import ScanArea
from plant3d.io.datasets.trees import lai_in
from plant3d.io.tables.reading import read_table
from plant3d.pipelines.trials.names import Places, name_columns, place_columns

LAI_COLUMNS = ("lai", "lai_field", "measured_lai", "leaf_area_index")
MATCHED = "matched"
BEYOND_CROWN_M = 1.0
CLEARLY_NEARER = 1.5
FEWEST_TREES = 5


@dataclass(frozen=True)
class Readings:
    """The rows' `lai` (N,) and `names`, and the `places` of those that are `placed` (N,), if the file has any."""

    path: Path
    lai: np.ndarray
    names: list[str]
    placed: np.ndarray
    places: Places | None

    @classmethod
    def read(cls, path: Path) -> Self:
        rows = read_table(path, "field_lai", LAI_COLUMNS)  # in our own trees.csv, lai is an estimate
        if not rows:
            raise InputError(f"{path} has no readings. Fill in its lai column.")
        key = next((name for name in name_columns("tree") if name in rows[0]), "")
        names, columns = [row.get(key, "") for row in rows], place_columns(rows)
        if not (key or columns):
            raise InputError(
                f"{path} does not say where it was read. Add x and y, longitude and latitude, or tree."
            )
        labels = [name or f"reading {number}" for number, name in enumerate(names, start=1)]
        lai = np.array(
            [lai_in(row, path, label, "field_lai") for row, label in zip(rows, labels, strict=True)]
        )
        placed = np.array([any(row.get(column) for column in columns or ()) for row in rows])
        chosen = np.flatnonzero(placed)
        places = Places.of([rows[i] for i in chosen], [labels[i] for i in chosen], path) if columns else None
        return cls(path, lai, names, placed, places)

    def match(self, trees: pd.DataFrame, xy: np.ndarray, area: ScanArea) -> pd.DataFrame:
        """A row for each reading: its `status`, and its tree's name, `row` and distance if it has one.

        The trees stand at local `xy` (N, 2). Positions outrank names, which may be the user's own.
        """
        table = pd.DataFrame({"reading": np.arange(1, len(self.lai) + 1), "lai": self.lai, "row": -1})
        table = table.assign(name=self.names) if any(self.names) else table
        if self.places:
            table["status"] = "no position"
            read_at = self.places.placed_in(area)
            found = _nearest(read_at, trees, xy) | area.frame.map_table(read_at)
            for column, values in found.items():
                table.loc[self.placed, column] = values
        else:
            rows = {_same(name): row for row, name in enumerate(trees["tree"])}
            table["row"] = [rows.get(_same(name), -1) for name in self.names]
            table["status"], table["distance_m"] = np.where(table["row"] < 0, "no such tree", MATCHED), np.nan
        table.insert(1, "tree", [trees["tree"][row] if row >= 0 else "" for row in table["row"]])
        if (count := table["row"][table["row"] >= 0].nunique()) < FEWEST_TREES:
            reasons = ", ".join(f"{n} {status}" for status, n in table["status"].value_counts().items())
            raise InputError(
                f"The readings in {self.path} belong to {count} trees ({reasons}). A calibration needs at least "
                f"{FEWEST_TREES}, and 20 or more do better."
            )
        return table


def _nearest(read_at: np.ndarray, trees: pd.DataFrame, xy: np.ndarray) -> dict[str, np.ndarray]:
    distances, rows = KDTree(xy).query(read_at, 2)
    radii = np.append(np.sqrt(trees["crown_area_m2"] / np.pi), 0)[rows]  # a lone tree has no second
    possible = distances <= radii + BEYOND_CROWN_M
    either = possible[:, 1] & (~possible[:, 0] | (distances[:, 1] < CLEARLY_NEARER * distances[:, 0]))
    status = np.where(possible[:, 0], MATCHED, "no tree near").astype(object)
    status[either] = [
        f"could be {trees['tree'][one]} or {trees['tree'][other]}" for one, other in rows[either]
    ]
    row = np.where(status == MATCHED, rows[:, 0], -1)
    return {"status": status, "distance_m": distances[:, 0].round(2), "row": row}


def _same(name: object) -> str:
    """A spreadsheet may have made 7 of 007, or 7.0 of 7."""
    text = str(name).casefold().removesuffix(".0")
    return text.lstrip("0") if text.isdigit() else text
