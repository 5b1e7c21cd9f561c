"""The traits of a stand that need no single plants: height, cover, volume, and LAI from the gap fraction.

The scan is reduced to a table of ground cells, from which any plot's traits follow. Lengths are in metres.
"""

import numpy as np
import pandas as pd

from plant3d.geometry.sampling import voxel_downsample, voxel_members
from plant3d.geometry.terrain import lowest_in_cell

PERCENTILES = {"canopy_height_p50_m": 0.5, "canopy_height_p95_m": 0.95, "canopy_height_p99_m": 0.99}
CANOPY_TRAITS = (*PERCENTILES, "cover", "canopy_volume_m3", "gap_fraction_lai")
CELL, BLOCK = 0.1, 0.5
SOIL = 0.1  # of the plants' height: lower returns are from the ground
PROJECTION = (
    0.6  # G near the vertical, of the ellipsoidal leaf angles (x = 1.37) that Campbell gives for maize
)
RETURNS_A_SEGMENT, SMALLEST_SEGMENT = 16, 2  # the second in cells
LEAST_GAP, FEWEST_RETURNS = 0.02, 200


def canopy_cells(
    points: np.ndarray, heights: np.ndarray, slant: np.ndarray, in_plant: np.ndarray, plant_height: float
) -> pd.DataFrame:
    """A row for each cell that has any of the (N, 3) points.

    Args:
        heights: (N,) above the terrain.
        slant: (N,) the cosine of a first return's angle from the vertical, and 0 for a later return.
        in_plant: (N,) true where a point was given to a plant.

    Returns:
        `x`, `y`; the canopy's `top`, and its height at the first return nearest the `middle`, or 0;
        the counts of first `returns` and of those `gaps` among them that reached
        the ground; their summed `slant`; the share that vegetation has `covered`; and the share of that `in_plants`.
    """
    first, cell = voxel_members(points[:, :2], CELL)
    green = heights > np.clip(SOIL * plant_height, 0.02, 0.2)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, len(first))

    top, in_leaf = np.zeros(len(first)), total(green)
    np.maximum.at(top, cell[green], heights[green])
    # Pixels as fine as the points allow: coarser ones widen the leaves, and finer ones fall between points.
    usual = np.quantile(in_leaf[in_leaf > 0], 0.75) if green.any() else 1
    pixels = int(np.clip(np.sqrt(usual) / 2, 1, max(100 * CELL / plant_height, 1)))
    filled = np.bincount(
        cell[green][voxel_downsample(points[green, :2], CELL / pixels)], minlength=len(first)
    )
    x, y = (np.floor(points[first, :2] / CELL) + 0.5).T * CELL
    off_middle = np.hypot(points[:, 0] - x[cell], points[:, 1] - y[cell]) + (slant == 0)
    middle = (heights * green)[central := lowest_in_cell(points, off_middle, CELL)][np.argsort(cell[central])]
    counts = {"returns": total(slant > 0), "gaps": total((slant > 0) & ~green), "slant": total(slant)}
    shares = {"covered": filled / pixels**2, "in_plants": total(green & in_plant) / in_leaf.clip(min=1)}
    return pd.DataFrame({"x": x, "y": y, "top": top, "middle": middle} | counts | shares, dtype=float)


def is_from_above(cells: pd.DataFrame) -> bool:
    """Whether first returns fall evenly, on plants as on soil, as those of a drone's or gantry's LiDAR do."""
    blocks = _summed(cells, BLOCK)
    if len(blocks) > 8:  # those on the edge are cut
        blocks = blocks[blocks["cells"] >= 0.6 * blocks["cells"].quantile(0.75)]
    few, many = blocks["returns"].quantile([0.15, 0.85])
    by_gap = blocks["returns"].to_numpy()[np.argsort((blocks["gaps"] / blocks["returns"]).to_numpy())]
    third = max(len(by_gap) // 3, 1)
    # Where plants are few, blocks hide that a station on the ground sees their sides.
    leafy = cells["gaps"] < 0.5 * cells["returns"]
    sides = cells["returns"][leafy].mean() > 2 * cells["returns"].mean()
    return bool(many < 3.5 * few and by_gap[:third].mean() < 1.5 * by_gap[-third:].mean() and not sides)


def found_share(cells: pd.DataFrame) -> float:
    """How much of the canopy belongs to plants that were measured; 1 if there is none."""
    canopy = cells["top"] * cells["covered"]
    return float(canopy @ cells["in_plants"] / canopy.sum()) if canopy.any() else 1.0


def gap_fraction(cells: pd.DataFrame) -> float:
    return float(cells["gaps"].sum() / max(cells["returns"].sum(), 1))


def canopy_traits(cells: pd.DataFrame, area_m2: float, from_above: bool) -> dict[str, float]:
    """`CANOPY_TRAITS` of a plot, from the cells in it."""
    # One return a cell is a fair sample at any density, and the highest is not. From the side, only that will do.
    heights = cells["middle" if from_above else "top"]
    traits = {name: heights[heights > 0].quantile(share) for name, share in PERCENTILES.items()}
    if not from_above:  # a cell without returns may be soil that was shaded or cut away
        covered = cells["covered"] * CELL**2
        cover, volume = min(covered.sum() / area_m2, 1), covered @ heights
        return traits | {"cover": cover, "canopy_volume_m3": volume, "gap_fraction_lai": np.nan}
    returns, gap = cells["returns"].sum(), gap_fraction(cells)
    cosine = cells["slant"].sum() / returns if returns else np.nan
    lai = np.nan
    if gap > LEAST_GAP and returns >= FEWEST_RETURNS:
        # Logarithms are averaged over small segments (Lang and Xiang 1986), since leaves crowd into rows.
        side = max(np.ceil(np.sqrt(RETURNS_A_SEGMENT * area_m2 / returns) / CELL), SMALLEST_SEGMENT) * CELL
        segments = _summed(cells, side)
        depth = -np.log(segments["gaps"].clip(lower=0.5) / segments["returns"])
        lai = np.average(depth, weights=segments["cells"]) * cosine / PROJECTION
    volume = heights.mean() * area_m2
    return traits | {"cover": 1 - gap**cosine, "canopy_volume_m3": volume, "gap_fraction_lai": lai}


def _summed(cells: pd.DataFrame, side: float) -> pd.DataFrame:
    """The `cells`, `returns` and `gaps` in each square of the given side that has first returns."""
    cells = cells[cells["returns"] > 0]
    square = voxel_members(cells[["x", "y"]].to_numpy(), side)[1]
    return cells[["returns", "gaps"]].assign(cells=1).groupby(square).sum()
