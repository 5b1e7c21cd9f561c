"""The pattern in which trees were planted. Positions are (N, 2), in metres."""

import numpy as np
import shapely
from scipy.spatial import KDTree

ASTRAY = 0.3  # of the step between two trees: how far one may stand from its place
LONGEST_GAP = 5  # trees
LEAST_REGULAR, NEIGHBOURS = 0.5, 16


def row_gaps(xy: np.ndarray) -> np.ndarray:
    """(G, 2) the empty places between the trees of a row. Each is followed by its own step, so blocks may differ."""
    if len(xy) < 5:
        return np.empty((0, 2))
    trees = KDTree(xy)
    distance, near = trees.query(xy, min(NEIGHBOURS, len(xy)))

    def occupied(places: np.ndarray, steps: np.ndarray, share: float = ASTRAY) -> np.ndarray:
        return trees.query(places)[0] < share * np.hypot(*steps.T)

    steps = xy - xy[near[:, 1]]
    regular = (
        occupied(xy + steps, steps)[near].mean(axis=1) >= LEAST_REGULAR
    )  # in a wood, few trees are in line
    usual = np.median(distance[near, 1], axis=1)
    in_row = regular[:, None] & (np.abs(distance[:, 1:5] / usual[:, None] - 1) < ASTRAY)
    tree, column = np.nonzero(in_row)
    starts, steps = xy[tree], xy[tree] - xy[near[tree, column + 1]]
    open_end = ~occupied(starts + steps, steps, 0.6)
    gaps = [np.empty((0, 2))]
    for count in range(2, LONGEST_GAP + 2):
        closed = open_end & occupied(starts + count * steps, steps, 0.6)
        ends = xy[trees.query(starts + count * steps)[1]]
        in_line = closed & occupied(ends + (ends - starts) / count, steps) | closed & occupied(
            starts + count * steps, steps
        )
        gaps += [(starts + (ends - starts) * place / count)[in_line] for place in range(1, count)]
        open_end &= ~closed
    found = np.concatenate(gaps)
    twice = KDTree(found).query_pairs(0.5 * np.median(usual), output_type="ndarray")
    return np.delete(found, twice[:, 1], axis=0)


def trees_per_hectare(xy: np.ndarray) -> float:
    """Within the outline of the outermost trees, each of which counts by the share of it that lies inside.

    NaN for a single row.
    """
    outline = shapely.multipoints(xy).convex_hull
    if len(xy) < 6 or outline.area < 0.2 * outline.length * (
        step := np.median(KDTree(xy).query(xy, 2)[0][:, 1])
    ):
        return np.nan
    on_edge = shapely.distance(outline.exterior, shapely.points(xy)) < ASTRAY * step
    return 1e4 * (len(xy) - on_edge.sum() / 2 - 1) / outline.area  # Pick's theorem
