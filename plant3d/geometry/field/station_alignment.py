"""Whether scanner stations line up: their plants must coincide far better as they lie than when shifted."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from plant3d.errors import InputError
from plant3d.geometry.sampling import random_subset, voxel_downsample

TOUCHING_M = 0.012
NEAR_SHIFT_M, FAR_SHIFT_M = 0.04, 0.15
DIRECTIONS = np.vstack([np.eye(3), -np.eye(3)])
SHIFTS = np.vstack([np.zeros(3), NEAR_SHIFT_M * DIRECTIONS, FAR_SHIFT_M * DIRECTIONS])
PROBES, FEWEST_PROBES, FEWEST_HITS = 2000, 200, 15
WIDEST_GAP_M = 1.0
LEAST_GAIN = 1.3  # of touches as the stations lie, over those at the far shift
FIX = "Register the stations first, for example in CloudCompare. If they are right as they are, pass --no-check."


class StationAlignment:
    """Counts, part by part, how often one station's points touch another's.

    Attributes:
        hits: (S, S, shifts) touches by pair of stations and by shift.
        probes: (S, S) points tried, all of them where both stations have plants.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.hits = np.zeros((len(names), len(names), len(SHIFTS)))
        self.probes = np.zeros((len(names), len(names)))

    def add(self, points: np.ndarray, station: np.ndarray) -> None:
        """(N, 3) vegetation in metres, and each point's station."""
        seen = {}
        for number in np.flatnonzero(np.bincount(station) >= FEWEST_PROBES):
            own = points[station == number]
            own = own[voxel_downsample(own, TOUCHING_M / 2)]
            sample = own[random_subset(len(own), 4 * PROBES)]
            # Drawn in, so that neighbouring tiles of one cloud do not count as overlapping.
            outline = shapely.multipoints(sample[:, :2]).convex_hull.buffer(-0.02)
            seen[number] = KDTree(own, balanced_tree=False, compact_nodes=False), sample, outline
        for one, other in combinations(seen, 2):
            sample, (tree, _, outline) = seen[one][1], seen[other]
            probes = sample[shapely.contains_xy(outline, sample[:, 0], sample[:, 1])][:PROBES]
            distance = tree.query(probes + SHIFTS[:, None], distance_upper_bound=TOUCHING_M)[0]
            self.hits[one, other] += np.isfinite(distance).sum(axis=1)
            self.probes[one, other] += len(probes)

    def check(self) -> None:
        """Refuse stations that overlap but are not tied together by a chain of pairs that line up."""
        still, near, far = self.hits[..., 0], self.hits[..., 1:7].max(axis=2), self.hits[..., 7:].max(axis=2)
        tied = connected_components(
            (still >= FEWEST_HITS) & (still > LEAST_GAIN * far) & (still >= near), directed=False
        )[1]
        for one, other in np.argwhere(self.probes >= FEWEST_PROBES):
            if tied[one] != tied[other]:
                raise InputError(f"{self.names[one]} and {self.names[other]} do not line up. {FIX}")


def check_adjacent(boxes: np.ndarray, names: Sequence[str]) -> None:
    """Refuse stations whose (S, 2, 3) lowest and highest corners, in metres, leave some far from the rest."""
    gaps = np.linalg.norm(
        np.maximum(boxes[:, None, 0] - boxes[:, 1], boxes[:, 0] - boxes[:, None, 1]).clip(min=0), axis=2
    )
    group = connected_components(gaps < WIDEST_GAP_M, directed=False)[1]
    if group.any():
        other = int(group.argmax())
        raise InputError(
            f"{names[0]} and {names[other]} do not line up: they lie {gaps[0, other]:,.1f} m apart. {FIX}"
        )
