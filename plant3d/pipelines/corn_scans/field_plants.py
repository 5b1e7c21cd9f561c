"""Finding and measuring a field's plants, a tile at a time.

Stems are agreed for the whole field before any point is given to one, and each point is given by its own tile
alone. So no plant is split or doubled at a tile's edge.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plant3d.geometry.field.canopy import CELL, canopy_cells, found_share, is_from_above
from plant3d.geometry.field.instance_segmentation import segment_instances
from plant3d.geometry.field.station_alignment import StationAlignment
from plant3d.geometry.field.stem_detection import CLOSEST_M, Stems, distinct, find_stems
from plant3d.geometry.field.vegetation import find_vegetation
from plant3d.geometry.frames import LocalFrame
from plant3d.geometry.terrain import TerrainModel, fit_terrain
from plant3d.geometry.tiles import Box, TiledPoints
from plant3d.pipelines.corn_scans.field_scan import FieldScan, slant_of, station_of
from plant3d.pipelines.corn_scans.flags import plant_flags
from plant3d.pipelines.corn_scans.tables import Measured, placed, preview_of
from plant3d.pipelines.trials.flags import raised
from plant3d.predictors.phenotyper import PLANT_SECONDS, Phenotyper
from plant3d.workers import share_out

TILE_POINTS, POINTS_A_SECOND = 2_500_000, 1e6
FEWEST_POINTS = 100
FEWEST_LEAVES = 2
DENSE = (
    500  # points in a cell of the store; with fewer, sifting for vegetation leaves too little of the ground
)
LEAST_CANOPY_M2, LEAST_CLEAR = 0.5, 0.7
LEAST_COVER = 0.05  # tripods and targets alone cover less


class Added(NamedTuple):
    """A plant's added points (M, 3) in local coordinates, with their organs and confidences (M,)."""

    xyz: np.ndarray
    organ: np.ndarray
    confidence: np.ndarray


@dataclass
class FieldPlants:
    """The plants of a field.

    Attributes:
        feet: (stems, 3) in local coordinates.
        stem: (slots,) each stored point's stem, or -1.
        organ: (slots,) its organ, or -1 if it is no part of a plant.
        measured: By stem, for those that turned out to be plants, with `x` and `y` in the files' coordinates.
        added: By stem, for the same.
        canopy: From `canopy_cells`.
    """

    feet: np.ndarray
    stem: np.ndarray
    organ: np.ndarray
    measured: dict[int, Measured]
    added: dict[int, Added]
    canopy: pd.DataFrame = field(default_factory=pd.DataFrame)
    from_above: bool = False

    @property
    def canopy_only(self) -> bool:
        """There is a stand, though no plant was measured."""
        covered = self.canopy["covered"]
        return not self.measured and covered.sum() > max(
            LEAST_CANOPY_M2 / CELL**2, LEAST_COVER * len(covered)
        )


def measure_field(scan: FieldScan, models: Phenotyper, check: bool) -> FieldPlants:
    reach = float(np.clip(0.7 * scan.tallest, 0.4, 1.3))
    tiles = scan.points.tiles(TILE_POINTS, longest=max(4.0, 12 * scan.height), shortest=2 * reach)
    stems, terrains = _find_stems(scan, tiles, reach, check)
    plants = FieldPlants(
        stems.feet, np.full(scan.points.slots, -1, np.int32), np.full(scan.points.slots, -1, np.int8), {}, {}
    )
    separate = partial(_separate, scan.points, stems, reach)
    for slots, owners in _each_tile(separate, scan, tiles, "Separating plants"):
        plants.stem[slots] = owners
    _measure(scan, stems, tiles, reach, models, plants)
    cells = partial(_canopy, scan, scan.points.usual_count() > DENSE, np.packbits(plants.organ >= 0))
    plants.canopy = pd.concat(
        _each_tile(cells, scan, tiles, "Measuring the canopy", terrains), ignore_index=True
    )
    # Stations on the ground may spread their returns evenly too, but only they show most of the stems.
    plants.from_above = is_from_above(plants.canopy) and found_share(plants.canopy) < LEAST_CLEAR
    if plants.from_above:  # the few plants that were found are no fair sample
        plants.measured.clear()
        plants.canopy["in_plants"] = 0.0
    return plants


def _each_tile[Outcome](
    work: Callable[..., Outcome], scan: FieldScan, tiles: list[Box], doing: str, *more: Sequence[Any]
) -> Iterator[Outcome]:
    seconds = scan.points.slots / POINTS_A_SECOND / len(tiles)
    return share_out(work, zip(tiles, *more, strict=True), len(tiles), doing, seconds)


def _find_stems(
    scan: FieldScan, tiles: list[Box], reach: float, check: bool
) -> tuple[Stems, list[TerrainModel | None]]:
    """The field's stems, and each tile's terrain if anything stands on it."""
    terrains: list[TerrainModel | None] = []
    agreement = StationAlignment(scan.stations)
    found = [Stems(np.empty((0, 3)), np.empty((0, 2)), np.empty(0))]
    search = partial(_stems_in, scan.points, reach, check and len(scan.stations) > 1)
    for stems, terrain, high in (
        one or (None,) * 3 for one in _each_tile(search, scan, tiles, "Finding stems")
    ):
        terrains.append(terrain)
        found += [stems] if stems else []
        if high:
            agreement.add(*high)
    agreement.check()
    stems = Stems(*map(np.concatenate, zip(*found, strict=True)))
    return distinct(stems, min(CLOSEST_M, 0.05 * scan.height), 0.2 * scan.height), terrains


def _stems_in(
    stored: TiledPoints, reach: float, several_stations: bool, tile: Box
) -> tuple[Stems, TerrainModel, tuple[np.ndarray, np.ndarray] | None] | None:
    """A tile's stems and terrain, and the points and stations by which to check the stations' alignment."""
    points, tags, _ = stored.load(tile.widened(reach))
    if not (vegetation := find_vegetation(points)):
        return None
    stems, compared = find_stems(vegetation), None
    if several_stations:
        # Ground, and what is left of it, matches under any sideways shift.
        high = np.append(vegetation.heights > 0.15 * vegetation.canopy, False)[vegetation.voxel_of]
        own = high & tile.holds(points)
        compared = points[own], station_of(tags[own])
    # A stem on the edge may fall to either side of it, so both tiles report it.
    return stems.select(tile.widened(CLOSEST_M).holds(stems.feet)), vegetation.terrain, compared


def _separate(stored: TiledPoints, stems: Stems, reach: float, tile: Box) -> tuple[np.ndarray, np.ndarray]:
    """The slots (N,) of a tile's vegetation, and each one's stem or -1."""
    if len(near := np.flatnonzero(tile.widened(reach).holds(stems.feet))):
        points, _, slots = stored.load(tile.widened(reach))
        if vegetation := find_vegetation(points):
            owner = segment_instances(vegetation, stems.select(near), reach)
            own = tile.holds(points) & (vegetation.voxel_of >= 0)
            return slots[own], np.append(near, -1).astype(np.int32)[owner[vegetation.voxel_of[own]]]
    return np.empty(0, int), np.empty(0, int)


def _canopy(
    scan: FieldScan, dense: bool, in_plants: np.ndarray, tile: Box, terrain: TerrainModel | None
) -> pd.DataFrame:
    """`in_plants` has a bit for each slot."""
    points, tags, slots = scan.points.load(tile.widened(1.0))
    own = tile.holds(points)
    if len(points) < FEWEST_POINTS:
        heights = np.zeros(own.sum())
    else:
        heights = points[own, 2] - (terrain if terrain and dense else fit_terrain(points)).at(points[own])
    planted = (in_plants[slots[own] >> 3] & 128 >> (slots[own] & 7)) > 0
    return canopy_cells(points[own], heights, slant_of(tags[own]), planted, scan.height)


def _measure(
    scan: FieldScan, stems: Stems, tiles: list[Box], reach: float, models: Phenotyper, plants: FieldPlants
) -> None:
    def pieces() -> Iterator[tuple[int, np.ndarray]]:
        waiting = np.ones(len(stems.feet), dtype=bool)
        for tile in tiles:
            numbers = np.flatnonzero(waiting & tile.widened(CLOSEST_M).holds(stems.feet))
            if not len(numbers):
                continue
            waiting[numbers] = False
            points, _, slots = scan.points.load(tile.widened(reach + CLOSEST_M))
            owner = plants.stem[slots]
            order = np.flatnonzero(np.isin(owner, numbers))
            order = order[np.argsort(owner[order], kind="stable")]
            parts = np.split(order, np.searchsorted(owner[order], numbers[1:]))
            for stem, part in zip(numbers.tolist(), parts, strict=True):
                under_way.append((stem, slots[part]))
                yield stem, points[part]

    under_way: deque[tuple[int, np.ndarray]] = deque()
    measure = partial(_measure_plant, models, scan.frame, stems)
    for found in share_out(measure, pieces(), len(stems.feet), "Measuring", PLANT_SECONDS):
        stem, slots = under_way.popleft()
        if found:
            plants.organ[slots], plants.measured[stem], plants.added[stem] = found


def _measure_plant(
    models: Phenotyper, frame: LocalFrame, stems: Stems, stem: int, points: np.ndarray
) -> tuple[np.ndarray, Measured, Added] | None:
    """The (N, 3) points' organs and what else was found, if they are a plant."""
    xyz, foot = points.astype(np.float64), stems.feet[stem]
    if len(xyz) < FEWEST_POINTS:
        return None
    found = models(xyz, float(foot[2]), alone=False)
    if len(found.leaves) < FEWEST_LEAVES or not found.leafy:
        return None
    flags = raised(stem_hidden=not stems.support[stem]) + plant_flags(found.traits, found.leaves)
    measured = Measured(placed(found.traits, foot, frame), found.leaves, preview_of(xyz, found), flags)
    return found.organ, measured, Added(found.added, found.added_organ, found.confidence)
