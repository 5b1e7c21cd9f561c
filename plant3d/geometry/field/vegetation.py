"""What stands above the ground in one part of a field, as an even sample. Lengths are in metres."""

from typing import NamedTuple

import numpy as np

from plant3d.geometry.field.equipment import find_equipment
from plant3d.geometry.neighbourhoods import neighbours, pca_planes
from plant3d.geometry.sampling import voxel_members
from plant3d.geometry.terrain import TerrainModel, fit_terrain, lowest_in_cell

SURVEY_VOXEL = 0.02
VOXELS_HIGH = 130
LOWEST_CROP, TALLEST_CROP = 0.06, 5.0
NEIGHBOURS = 12


class Vegetation(NamedTuple):
    """One point for each occupied voxel.

    Attributes:
        points: (V, 3).
        heights: (V,) above the terrain.
        normals: (V, 3).
        near: (V, K) each point's nearest points, itself first.
        voxel_of: (N,) each input point's row in `points`, or -1 for ground, noise and equipment.
        canopy: The typical height of a plant.
    """

    points: np.ndarray
    heights: np.ndarray
    normals: np.ndarray
    near: np.ndarray
    voxel_of: np.ndarray
    terrain: TerrainModel
    canopy: float


def find_vegetation(points: np.ndarray) -> Vegetation | None:
    """From (N, 3) points with z up; None if there is nothing but ground."""
    first, coarse_of = voxel_members(points, SURVEY_VOXEL)
    survey = points[first]
    solid = _has_company(survey, 4 * SURVEY_VOXEL)
    if solid.sum() < 30:
        return None
    terrain = fit_terrain(survey[solid])
    heights = survey[:, 2] - terrain.at(survey)
    standing = solid & (heights > 0.04) & (heights < TALLEST_CROP)
    solid[standing] = ~find_equipment(survey[standing], heights[standing])
    standing &= solid
    tops = heights[standing][lowest_in_cell(survey[standing], -heights[standing], 0.4)]
    # Cells with no more than a clod or a weed in them must not count.
    tops = tops[tops > max(LOWEST_CROP, 0.25 * np.quantile(tops, 0.9))] if len(tops) else tops
    if not len(tops):
        return None
    canopy = float(np.quantile(tops, 0.7))
    soil = min(_soil_depth(heights[solid]), 0.12 * canopy + 0.005)

    rows = np.flatnonzero((solid & (heights > soil - SURVEY_VOXEL) & (heights < TALLEST_CROP))[coarse_of])
    rows = rows[points[rows, 2] - terrain.at(points[rows]) > soil]
    first, members = voxel_members(points[rows], canopy / VOXELS_HIGH)
    if len(first) < 4 * NEIGHBOURS:
        return None
    sample, voxel_of = points[rows[first]], np.full(len(points), -1, np.int32)
    voxel_of[rows] = members
    near = neighbours(sample, NEIGHBOURS)[1]
    normals = pca_planes(sample, near).normal
    return Vegetation(sample, sample[:, 2] - terrain.at(sample), normals, near, voxel_of, terrain, canopy)


def _has_company(points: np.ndarray, side: float) -> np.ndarray:
    """(N,) mask of the points that share a cube with two others, on either of two staggered grids."""
    crowds = (voxel_members(points + shift * side, side)[1] for shift in (0, 0.5))
    return np.logical_or(*(np.bincount(crowd)[crowd] >= 3 for crowd in crowds))


def _soil_depth(heights: np.ndarray) -> float:
    """How far above the terrain, which follows its lowest points, the soil reaches."""
    low = heights[heights < 0.06]
    lower, upper = np.quantile(low, [0.25, 0.75]) if len(low) else (0, 0)
    return float(np.clip(upper + 2.5 * (upper - lower), 0.01, 0.06))
