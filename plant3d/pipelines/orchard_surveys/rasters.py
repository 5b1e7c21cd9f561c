"""A survey's rasters: the terrain that the user gives, and `chm.tif`."""

from pathlib import Path

import numpy as np

from plant3d.errors import InputError, naming
from plant3d.geometry.frames import LocalFrame
from plant3d.geometry.orchard.crown_segmentation import CanopyHeightModel
from plant3d.geometry.orchard.dtm import FINEST_CELL, filled_with_nearest
from plant3d.geometry.terrain import TerrainModel
from plant3d.geometry.tiles import Box
from plant3d.io.height_rasters import heights_at, write_heights

LEAST_COVERED = 0.9
DEEPEST_M, HIGHEST_M = 1.5, 10.0  # how far a survey's lowest points may lie under and over its terrain


def given_terrain(path: Path, xyz: np.ndarray, frame: LocalFrame) -> TerrainModel:
    """The DTM under (N, 3) local points."""
    if frame.up != "z":
        raise InputError(
            "--dtm needs a survey with z up, in map coordinates. Leave it out, or export such a one."
        )
    corner = xyz[:, :2].min(axis=0).astype(float)
    shape = (np.ptp(xyz[:, :2], axis=0) / FINEST_CELL).astype(int) + 2
    nodes = corner + FINEST_CELL * np.indices(shape).reshape(2, -1).T

    def places(crs: str | None) -> np.ndarray:
        with naming(path):
            return frame.to_crs(nodes, crs) if crs and frame.crs else frame.to_map(nodes)

    found, unit_m = heights_at(path, places)
    own_unit_m = frame.matrix[2, 2]
    heights = (found * (unit_m or own_unit_m) - frame.origin[2] * own_unit_m).reshape(shape)
    sample = xyz[:: len(xyz) // 20_000 + 1]
    rise = sample[:, 2] - TerrainModel(corner, FINEST_CELL, heights).at(sample)
    if np.isfinite(rise).mean() < LEAST_COVERED:
        raise InputError(f"{path} does not cover the survey. Give a DTM of all of it, or crop the survey.")
    if not -DEEPEST_M < (lowest := np.nanquantile(rise, 0.005)) < HIGHEST_M:
        raise InputError(
            f"The survey's lowest points lie {lowest:+.1f} m from the terrain in {path}. "
            "Give both in one vertical datum and unit; a CHM needs no --dtm."
        )
    return TerrainModel(corner, FINEST_CELL, filled_with_nearest(heights))


class HeightMosaic:
    """The tiles' canopy height models, which wait on disk until their extent is known."""

    def __init__(self, scratch: Path, cell: float) -> None:
        self._scratch, self._cell = scratch, cell
        self._spans: list[np.ndarray] = []

    def add(self, chm: CanopyHeightModel, own: Box) -> None:
        first = np.round(chm.corner / self._cell).astype(int)
        low, high = np.clip(np.round(np.array(own) / self._cell).astype(int) - first, 0, chm.heights.shape)
        if (high > low).all():
            np.save(
                self._scratch / f"{len(self._spans)}.chm.npy", chm.heights[low[0] : high[0], low[1] : high[1]]
            )
            self._spans.append(first + np.array([low, high]))

    def write(self, frame: LocalFrame, path: Path) -> None:
        """North up, in metres above the ground."""
        spans = np.array(self._spans)
        low, high = spans[:, 0].min(axis=0), spans[:, 1].max(axis=0)
        size = high - low
        corners = frame.to_gis(self._cell * np.array([[low[0], high[1]], high, low]))
        placement = np.column_stack([*(corners[1:] - corners[0]) / size[:, None], corners[0]])
        pieces = (
            (
                np.array([start[0] - low[0], high[1] - end[1]]),
                np.load(self._scratch / f"{number}.chm.npy").T[::-1].clip(min=0).round(2),
            )
            for number, (start, end) in enumerate(spans)
        )
        write_heights(pieces, size, placement, frame.gis_crs, path)
