"""A drone survey's cloud, checked and stored for tiling, with what is usual in it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from plant3d.cloud import Axis, Cloud, Unit, UpSetting
from plant3d.errors import InputError, naming
from plant3d.geometry.chunks import SAMPLE_A_CHUNK, check_alike, joined_samples
from plant3d.geometry.frames import LocalFrame, ScanArea
from plant3d.geometry.ground_side import stood_upright
from plant3d.geometry.measurable import check_precision, measurable_chunks
from plant3d.geometry.orchard.crown_segmentation import LOWEST_LEAF, CanopyHeightModel, chm_cell, find_foliage
from plant3d.geometry.orchard.dtm import estimate_dtm
from plant3d.geometry.plant.checks import FEWEST_POINTS, check_extent
from plant3d.geometry.sampling import random_subset, voxel_downsample, voxel_keys
from plant3d.geometry.tiles import Box, TiledPoints
from plant3d.io.colour import colours_of, has_colour
from plant3d.io.height_rasters import SUFFIXES, surface_points
from plant3d.pipelines.orchard_surveys.rasters import given_terrain

CELL_M, LONGEST_TILE_M, SHORTEST_TILE_M, TILE_POINTS = 2.0, 200.0, 24.0, 3_000_000
PROBES = 3
SAME_POINT_M = 0.0005
GROUND_CLASS = 2
NORMALISED = (
    0.02  # where this share of the heights is exactly 0, they are above the ground already, as in a CHM
)
FEWEST_A_CELL = 2
MOST_FOLIAGE_SHARE, LEAST_FILLED_SHARE = 0.6, 0.85  # a cloud that fails both has no ground
LYING_HEIGHT, LYING_WIDTH = 3, 2  # times its thickness: a survey this tall and wide lies on its side
MESH_POINTS_PER_M2, TREE_SIZE_M = 200, 4.0


class Tile(NamedTuple):
    """The points of trees: `xyz` (N, 3), their `colours` (N, 3), `heights` (N,) above the ground and `slots` (N,).

    Attributes:
        repeated: (N,) true for a point that an earlier one doubles.
        open_density: The number of points on a square metre of open ground; NaN if there is none.
        has_ground: False for a cloud that is mostly crowns, with voids between them.
    """

    xyz: np.ndarray
    colours: np.ndarray
    heights: np.ndarray
    slots: np.ndarray
    repeated: np.ndarray
    chm: CanopyHeightModel
    open_density: float
    has_ground: bool


class SurveyCloud:
    """Clouds or surface models of one survey. Local coordinates are in metres with z up, and near zero.

    Attributes:
        points: All measured points, tagged with their colour and whether they are classified as ground.
        sample: A few points from everywhere, in the files' coordinates.
        boxes: Tiles that hold every point once.
        spacing: About how far apart the points lie, seen from above.
        density: Points on a square metre of open ground.
        cell: That of the canopy height model.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        scratch: Path,
        unit: Unit | None,
        up: UpSetting,
        *,
        dtm: Path | None = None,
        crown_width: float | None = None,
        keep_slots: bool = False,
    ) -> None:
        self.paths, self.crown_width, self._unit, self._up, self._dtm = paths, crown_width, unit, up, dtm
        self.points = TiledPoints(scratch, CELL_M)
        self._read()
        self.points.index(SAME_POINT_M if keep_slots else None)
        self.boxes = self.points.tiles(TILE_POINTS, LONGEST_TILE_M, SHORTEST_TILE_M)
        self._loaded: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None = None
        self._only: Tile | None = None
        repeated = self._load(self.boxes[len(self.boxes) // 2])[-1]
        if (usual := self.points.usual_count() * (1 - repeated.mean())) < FEWEST_A_CELL:
            raise InputError(
                f"{paths[0]} has less than a point on two square metres, too few for trees. "
                f"If it is not in {self.sample.unit}, pass --unit."
            )
        self.spacing = CELL_M / usual**0.5
        self.cell = chm_cell(self.spacing, crown_width)
        self.density = self._probe()

    def chunks(self) -> Iterator[tuple[Path, Cloud, np.ndarray]]:
        """The files in pieces, with the mask of the measured points. `points` holds each piece that has any."""
        for path in self.paths:
            if path.suffix.lower() in SUFFIXES:
                yield from ((path, c, np.ones(len(c), bool)) for c in surface_points(path, self._unit))
            else:
                yield from (
                    (path, *pair)
                    for pair in measurable_chunks(path, self._unit, self._up, MESH_POINTS_PER_M2)
                )

    def tile(self, box: Box) -> Tile | None:
        """The trees' points in the box; None if it has none."""
        if self._only:
            return self._only
        xyz, tags, slots, repeated = self._load(box)
        if len(xyz) < FEWEST_POINTS:
            return None
        lifted = np.column_stack(
            [xyz[:, :2], xyz[:, 2] - self._ground(xyz, tags[:, 3] > 0).astype(np.float32)]
        )
        if len(rows := find_foliage(lifted, self.spacing)) < FEWEST_POINTS:
            return None
        side = max(1.0, 5 * self.spacing)
        square = pd.factorize(voxel_keys(xyz[:, :2], side))[0]
        counts = np.bincount(square, ~repeated)[np.bincount(square[rows], minlength=square.max() + 1) == 0]
        has_ground = (
            self._knows_ground
            or len(rows) < MOST_FOLIAGE_SHARE * len(xyz)
            or _filled_share(xyz, side / 2) > LEAST_FILLED_SHARE
        )
        density = (
            float(np.sort(counts)[len(counts) // 4 : -len(counts) // 4].mean()) / side**2
            if len(counts) >= 10
            else np.nan
        )
        surface = lifted[:, 2] <= LOWEST_LEAF
        surface[rows] = True
        chm = CanopyHeightModel.over(lifted[surface], self.cell)
        return Tile(
            xyz[rows], tags[rows, :3], lifted[rows, 2], slots[rows], repeated[rows], chm, density, has_ground
        )

    @property
    def _knows_ground(self) -> bool:
        return bool(self._dtm or self._normalised or self._classified)

    def _load(self, box: Box) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Points (N, 3), tags (N, 4), slots (N,), and which points repeat one, as where tiles overlap."""
        if self._loaded:
            return self._loaded
        xyz, packed, slots = self.points.load(box)
        repeated = pd.Index(voxel_keys(xyz, SAME_POINT_M)).duplicated()
        loaded = xyz, packed.view(np.uint8).reshape(-1, 4), slots, repeated
        self._loaded = loaded if len(self.boxes) == 1 else None
        return loaded

    def _ground(self, xyz: np.ndarray, marked: np.ndarray) -> np.ndarray:
        """(N,) the terrain's height under the points: from a given DTM, the ground class, or the lowest points."""
        if self._dtm:
            return given_terrain(self._dtm, xyz, self.frame).at(xyz)
        if self._normalised:
            return np.full(len(xyz), -self.frame.origin[2] * self.frame.matrix[2, 2])
        if self._classified and marked.sum() >= FEWEST_POINTS:
            return estimate_dtm(xyz[marked], self.spacing, classified=True).at(xyz)
        return estimate_dtm(xyz, self.spacing).at(xyz)

    def _read(self) -> None:
        samples: list[Cloud] = []
        self.simulated = self.coloured = False
        ground_points = dict.fromkeys(self.paths, 0)
        for path, chunk, measured in self.chunks():
            if not len(chunk := chunk if measured.all() else chunk.select(measured)):
                continue
            if not samples:
                with naming(path):
                    self.frame = LocalFrame.near(chunk)
            samples.append(replace(chunk, attributes={}).select(random_subset(len(chunk), SAMPLE_A_CHUNK)))
            check_alike(samples[0], chunk, self.paths[0], path)
            self.simulated |= chunk.simulated
            self.coloured |= has_colour(chunk.attributes)
            ground = chunk.attributes.get("classification", np.zeros(len(chunk))) == GROUND_CLASS
            ground_points[path] += int(ground.sum())
            tags = np.column_stack([colours_of(chunk), ground]).astype(np.uint8)
            self.points.append(self.frame.to_local(chunk.xyz), tags.view(np.uint32)[:, 0])
        if not samples:
            raise InputError(
                f"{self.paths[0]} holds no points, or only added or withheld ones and noise. Give the survey itself."
            )
        self.sample = replace(joined_samples(samples), attributes={})
        self.assumes_metres = self.sample.unit_assumed and not self.simulated
        with naming(self.paths[0]):
            check_extent(self.sample.xyz)
            check_precision(self.sample.xyz, self.frame, TREE_SIZE_M, gridded=True)
        self.frame = stood_upright(replace(self.frame, crs=self.sample.crs), self.sample, self.points)
        self.area = ScanArea(self.frame, self.frame.to_local(self.sample.xyz)[:, :2])
        if not self.sample.crs and self.frame.up:
            _check_upright(self.sample, self.frame.up, self.paths[0])
        heights = self.sample.xyz[:, 2]
        self._classified = min(ground_points.values()) >= FEWEST_POINTS
        self._normalised = (
            self.frame.up == "z" and (heights == 0).mean() > NORMALISED and np.quantile(heights, 0.01) > -1
        )

    def _probe(self) -> float:
        """One density for the whole survey, so that trees in all tiles get the same cover and LAI."""
        densities: list[float] = []
        for index in random_subset(len(self.boxes), len(self.boxes)):
            if tile := self.tile(self.boxes[index]):
                if not (densities or tile.has_ground):
                    raise InputError(
                        f"{self.paths[0]} seems to have no ground, from which heights are measured. "
                        "Export it too, or pass --dtm."
                    )
                densities.append(tile.open_density)
                self._only = tile if len(self.boxes) == 1 else None
            if len(densities) == PROBES:
                break
        if not densities:
            raise InputError(f"Nothing in {self.paths[0]} stands above the ground. Check --up and --unit.")
        known = [density for density in densities if np.isfinite(density)]
        return float(np.median(known)) if known else self.spacing**-2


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
