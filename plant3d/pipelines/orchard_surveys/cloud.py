"""A drone survey's cloud, checked and stored for tiling, with what is usual in it."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from plant3d.cloud import Axis, Cloud, Unit, UpSetting
from plant3d.errors import InputError, naming
from plant3d.geometry.frames import LocalFrame, ScanArea
from plant3d.geometry.ground_side import stood_upright
from plant3d.geometry.measurable import assumes_metres, check_precision, measurable_chunks
from plant3d.geometry.orchard.crown_segmentation import find_foliage, usual_radius
from plant3d.geometry.orchard.dtm import estimate_dtm
from plant3d.geometry.plant.checks import FEWEST_POINTS, check_extent
from plant3d.geometry.sampling import random_subset, voxel_downsample, voxel_members
from plant3d.geometry.tiles import Box, TiledPoints
from plant3d.io.colour import colours_of, has_colour

CELL_M, LONGEST_TILE_M, SHORTEST_TILE_M, TILE_POINTS = 2.0, 100.0, 12.0, 3_000_000
SAMPLE_A_CHUNK, PROBES = 20_000, 3
FEWEST_A_CELL = 2
MOST_FOLIAGE_SHARE, LEAST_FILLED_SHARE = 0.6, 0.85  # a cloud that fails both has no ground
LYING_HEIGHT, LYING_WIDTH = 3, 2  # times its thickness: a survey this tall and wide lies on its side
MESH_POINTS_PER_M2, TREE_SIZE_M = 200, 4.0


class Tile(NamedTuple):
    """The points of trees: `xyz` (N, 3), their `colours` (N, 3) and `heights` (N,) above the ground.

    `open_density` is the number of points on a square metre of open ground; NaN if there is none. A cloud
    that is mostly crowns, with voids between them, is taken not to have its ground.
    """

    xyz: np.ndarray
    colours: np.ndarray
    heights: np.ndarray
    open_density: float
    has_ground: bool

    @property
    def foliage(self) -> np.ndarray:
        return np.column_stack([self.xyz[:, :2], self.heights])


class SurveyCloud:
    """Local coordinates are in metres with z up, and near zero.

    Attributes:
        sample: A few points from everywhere, in the file's coordinates.
        boxes: Tiles that hold every point once.
        spacing: About how far apart the points lie, seen from above.
        density: Points on a square metre of open ground.
        radius: That of a usual crown, in metres.
    """

    def __init__(self, path: Path, scratch: Path, unit: Unit | None, up: UpSetting) -> None:
        self._points = TiledPoints(scratch, CELL_M)
        self._read(path, unit, up)
        self._points.index()
        if (usual := self._points.usual_count()) < FEWEST_A_CELL:
            raise InputError(
                f"{path} has less than a point on two square metres, too few for trees. "
                f"If it is not in {self.sample.unit}, pass --unit."
            )
        self.spacing = CELL_M / usual**0.5
        self.boxes = self._points.tiles(TILE_POINTS, LONGEST_TILE_M, SHORTEST_TILE_M)
        self._only: Tile | None = None
        self.density, self.radius = self._probe(path)

    def tile(self, box: Box) -> Tile | None:
        """The trees' points in the box; None if it has none."""
        if self._only:
            return self._only
        xyz, packed, _ = self._points.load(box)
        if len(xyz) < FEWEST_POINTS:
            return None
        lifted = np.column_stack(
            [xyz[:, :2], xyz[:, 2] - estimate_dtm(xyz, self.spacing).at(xyz).astype(np.float32)]
        )
        if len(rows := find_foliage(lifted, self.spacing)) < FEWEST_POINTS:
            return None
        side = max(1.0, 5 * self.spacing)
        square = voxel_members(xyz[:, :2], side)[1]
        counts = np.delete(np.bincount(square), np.unique(square[rows]))
        has_ground = (
            len(rows) < MOST_FOLIAGE_SHARE * len(xyz) or _filled_share(xyz, side / 2) > LEAST_FILLED_SHARE
        )
        density = float(np.median(counts)) / side**2 if len(counts) >= 10 else np.nan
        return Tile(
            xyz[rows], packed[rows].view(np.uint8).reshape(-1, 4)[:, :3], lifted[rows, 2], density, has_ground
        )

    def _read(self, path: Path, unit: Unit | None, up: UpSetting) -> None:
        samples: list[np.ndarray] = []
        for chunk, measured in measurable_chunks(path, unit, up, MESH_POINTS_PER_M2):
            if not len(chunk := chunk if measured.all() else chunk.select(measured)):
                continue
            if not samples:
                with naming(path):
                    self.frame = LocalFrame.near(chunk)
                self.simulated, self.coloured = chunk.simulated, has_colour(chunk.attributes)
                self.assumes_metres = assumes_metres(chunk)
                like: Cloud = replace(chunk, xyz=chunk.xyz[:0], attributes={})
            samples.append(chunk.xyz[random_subset(len(chunk), SAMPLE_A_CHUNK)])
            packed = np.pad(colours_of(chunk), ((0, 0), (0, 1))).view(np.uint32)[:, 0]
            self._points.append(self.frame.to_local(chunk.xyz), packed)
        if not samples:
            raise InputError(f"{path} holds only added or withheld points and noise. Give the survey itself.")
        self.sample = replace(like, xyz=np.concatenate(samples))
        with naming(path):
            check_extent(self.sample.xyz)
            check_precision(self.sample.xyz, self.frame, TREE_SIZE_M, gridded=True)
        self.frame = stood_upright(self.frame, self.sample, self._points)
        self.area = ScanArea(self.frame, self.frame.to_local(self.sample.xyz)[:, :2])
        if not self.sample.crs and self.frame.up:
            _check_upright(self.sample, self.frame.up, path)

    def _probe(self, path: Path) -> tuple[float, float]:
        """One answer for the whole survey, so that tiles agree on the trees that they share."""
        densities, radii = [], list[tuple[float, int]]()
        for index in random_subset(len(self.boxes), len(self.boxes)):
            if tile := self.tile(self.boxes[index]):
                if not (radii or tile.has_ground):
                    raise InputError(
                        f"{path} seems to have no ground, from which heights are measured. Export it too."
                    )
                densities.append(tile.open_density)
                radii.append((usual_radius(tile.foliage, self.spacing), len(tile.xyz)))
                self._only = tile if len(self.boxes) == 1 else None
            if len(radii) == PROBES:
                break
        if not radii:
            raise InputError(f"Nothing in {path} stands above the ground. Check --up and --unit.")
        known = [density for density in densities if np.isfinite(density)]
        return float(np.median(known)) if known else self.spacing**-2, max(radii, key=lambda r: r[1])[0]


def _filled_share(xyz: np.ndarray, side: float) -> float:
    """Of the squares within the points' outline, those that hold one."""
    firsts = xyz[voxel_downsample(xyz[:, :2], side), :2]
    return len(firsts) * side**2 / max(shapely.multipoints(firsts).convex_hull.area, side**2)


def _check_upright(sample: Cloud, axis: Axis, path: Path) -> None:
    """A survey is flattest along the axis that points up. A strip of one row is too, but less plainly."""
    extents = np.diff(np.quantile(sample.xyz, [0.02, 0.98], axis=0), axis=0)[0] * sample.metres_per_unit
    flattest, up = extents.argmin(), "xyz".index(axis[-1])
    if (
        extents[up] > LYING_HEIGHT * extents[flattest]
        and np.median(extents) > LYING_WIDTH * extents[flattest]
    ):
        raise InputError(f"{path} seems to lie on its side, with {axis} up. Pass --up {'xyz'[flattest]}.")
