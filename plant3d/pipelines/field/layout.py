"""A trial's plots: which plant stands in which, and `plots.csv`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely

from plant3d.cloud import Cloud
from plant3d.errors import InputError, naming
from plant3d.geometry.single_plant import horizontal
from plant3d.geometry.traits import PLANT_TRAITS
from plant3d.io.outlines import Outlines

PLOT_COLUMNS = ("plant_count", "ground_area_m2", "scanned_share", "lai")
SCANNED = 0.8  # a plot that the scan covers less of gets no LAI
EDGE_M = 0.2  # bare ground beside the outer plants may have been cut from the scan


@dataclass(frozen=True)
class Layout:
    """The plots that the scan reaches: polygons (P,) in its coordinates, labels, and the sizes of `PLOT_COLUMNS`."""

    polygons: np.ndarray
    labels: pd.DataFrame
    area_m2: np.ndarray
    scanned_share: np.ndarray

    @classmethod
    def over(cls, sample: Cloud, outlines: Outlines, path: Path, own_columns: set[str]) -> Self:
        with naming(path):
            polygons = outlines.placed_in(sample.crs)
        metres, labels = sample.metres_per_unit[0], _labels(outlines.properties, own_columns)
        xy = horizontal(sample.xyz[:: len(sample) // 50_000 + 1], sample.up)
        footprint = shapely.linestrings(xy).convex_hull.buffer(EDGE_M / metres)
        reached = np.isfinite(shapely.area(polygons)) & (shapely.area(polygons) > 0)
        reached[reached] = shapely.intersects(polygons[reached], footprint)
        if not reached.any():
            raise InputError(
                f"No plot in {path} touches the scan, which lies around {xy.mean(axis=0).round(1).tolist()}. "
                "Draw the plots in the scan's coordinates, or give the scan a CRS."
            )
        polygons, labels = polygons[reached], labels[reached].reset_index(drop=True)
        areas = shapely.area(polygons)
        for one, other in shapely.STRtree(polygons).query(polygons, "intersects").T:
            if (
                one < other
                and polygons[one].intersection(polygons[other]).area > 0.05 * areas[[one, other]].min()
            ):
                names = labels["plot"][[one, other]].tolist()
                raise InputError(
                    f"{path}: the plots {names[0]} and {names[1]} overlap. Keep one outline a plot."
                )
        covered = shapely.area(shapely.intersection(polygons, footprint)) / areas
        return cls(polygons, labels, areas * metres**2, covered)

    def locate(self, xy: np.ndarray) -> np.ndarray:
        """(N,) the plot in which each (N, 2) position lies, or -1."""
        plot = np.full(len(xy), -1)
        plants, plots = shapely.STRtree(self.polygons).query(shapely.points(xy), "intersects")
        plot[plants] = plots
        return plot


def plot_table(
    plants: pd.DataFrame, plot: np.ndarray, labels: pd.DataFrame, area_m2: np.ndarray, scanned: np.ndarray
) -> pd.DataFrame:
    """A row for each of `labels`, with the count, LAI and mean traits of the plants whose `plot` (N,) it is."""
    groups = plants[list(PLANT_TRAITS)].groupby(plot)
    count = groups.size().reindex(labels.index, fill_value=0)
    lai = (groups["leaf_area_m2"].sum().reindex(labels.index, fill_value=0) / area_m2).where(
        scanned >= SCANNED
    )
    labels = labels.assign(date=plants["date"].iloc[0]) if "date" in plants else labels
    return labels.assign(**dict(zip(PLOT_COLUMNS, (count, area_m2, scanned, lai), strict=True))).join(
        groups.mean()
    )


def _labels(properties: list[dict[str, Any]], own_columns: set[str]) -> pd.DataFrame:
    """The properties as columns, `plot` first. Those named like our own columns get `plot_` before them."""
    rows = []
    for number, given in enumerate(properties, start=1):
        row: dict[str, Any] = {"plot": number}
        for key, value in given.items():
            lower = key.strip().lower()
            name = (
                "plot"
                if lower == "plot"
                else f"plot_{key}"
                if lower in {*own_columns, *PLOT_COLUMNS}
                else key
            )
            row[name] = json.dumps(value) if isinstance(value, list | dict) else value
        rows.append(row)
    return pd.DataFrame(rows, dtype=object)
