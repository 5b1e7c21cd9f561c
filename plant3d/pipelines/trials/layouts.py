"""A trial's plots: which plant stands in which, and `plots.csv`."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely

from plant3d.errors import InputError, naming
from plant3d.geometry.frames import ScanArea
from plant3d.io.outlines import Outlines
from plant3d.report.maps import Surroundings

PLOT_COLUMNS = ("plant_count", "ground_area_m2", "scanned_share", "lai")
SCANNED = 0.8  # a plot that the scan covers less of gets no LAI
MOST_OVERLAP = 0.05  # of the smaller of two plots
EDGE_M = 0.2  # bare ground beside the outer plants may have been cut from the scan


@dataclass(frozen=True)
class Layout:
    """The plots that the scan reaches: polygons (P,) in local metres, labels, and the sizes of `PLOT_COLUMNS`."""

    polygons: np.ndarray
    labels: pd.DataFrame
    area_m2: np.ndarray
    scanned_share: np.ndarray

    @classmethod
    def over(cls, area: ScanArea, outlines: Outlines, path: Path, own_columns: set[str]) -> Self:
        frame, crs = area.frame, outlines.likely_crs
        with naming(path):
            polygons = shapely.transform(
                outlines.polygons,
                lambda xy: frame.from_crs(xy, crs) if frame.crs and crs else frame.from_map(xy),
            )
        labels = _labels(outlines.properties, own_columns)
        footprint = shapely.linestrings(area.xy[:: len(area.xy) // 50_000 + 1]).convex_hull.buffer(EDGE_M)
        reached = np.isfinite(shapely.area(polygons)) & (shapely.area(polygons) > 0)
        reached[reached] = shapely.intersects(polygons[reached], footprint)
        if not reached.any():
            raise InputError(
                f"No plot in {path} touches the scan, which lies around {area.middle()}. "
                "Draw the plots in the scan's coordinates, or give the scan a CRS."
            )
        polygons, labels = polygons[reached], labels[reached].reset_index(drop=True)
        areas = shapely.area(polygons)
        for one, other in shapely.STRtree(polygons).query(polygons, "intersects").T:
            if (
                one < other
                and polygons[one].intersection(polygons[other]).area
                > MOST_OVERLAP * areas[[one, other]].min()
            ):
                names = labels["plot"][[one, other]].tolist()
                raise InputError(
                    f"{path}: the plots {names[0]} and {names[1]} overlap. Keep one outline a plot."
                )
        covered = shapely.area(shapely.intersection(polygons, footprint)) / areas
        return cls(polygons, labels, areas, covered)

    @classmethod
    def whole(cls, outline: shapely.Polygon) -> Self:
        """One plot, called `all`."""
        return cls(np.array([outline]), pd.DataFrame({"plot": ["all"]}), np.array([outline.area]), np.ones(1))

    def surroundings(self, group: str | None) -> Surroundings:
        """For a map. A plot's name is followed by its `group` or, without one, by its genotype if it has one."""
        wanted = (re.escape(group) if group else "genotype|variety|cultivar|treatment").replace("\\ ", ".")
        shown = [
            "plot",
            *[name for name in self.labels.columns[1:] if re.fullmatch(wanted, name, re.IGNORECASE)][:1],
        ]
        return Surroundings(
            self.polygons, [" · ".join(map(str, row.dropna())) for _, row in self.labels[shown].iterrows()]
        )

    def locate(self, xy: np.ndarray) -> np.ndarray:
        """(N,) the plot in which each (N, 2) local position lies, or -1."""
        plot = np.full(len(xy), -1)
        plants, plots = shapely.STRtree(self.polygons).query(shapely.points(xy), "intersects")
        plot[plants] = plots
        return plot


def plot_table(
    traits: pd.DataFrame,
    plot: np.ndarray,
    labels: pd.DataFrame,
    area_m2: np.ndarray,
    scanned: np.ndarray,
    counted: str,
    date: str | None,
) -> pd.DataFrame:
    """A row for each of `labels`, with the count and mean `traits` of the plants or trees whose `plot` (N,) it is.

    Plants whose leaf area is known also give their plot an LAI.
    """
    groups = traits.groupby(plot)
    sizes = {
        f"{counted}_count": groups.size().reindex(labels.index, fill_value=0),
        "ground_area_m2": area_m2,
        "scanned_share": scanned,
    }
    if "leaf_area_m2" in traits:
        leaf_area = groups["leaf_area_m2"].sum().reindex(labels.index, fill_value=0)
        sizes["lai"] = (leaf_area / area_m2).where(scanned >= SCANNED)
    return labels.assign(**({"date": date} if date else {}), **sizes).join(groups.mean())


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
