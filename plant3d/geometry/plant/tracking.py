"""Following each leaf of one plant through scans that are not registered.

A scan is turned about its stem until its leaves match those seen so far, by the Hungarian method. No leaf shrinks, the
youngest grow, the old ones have stopped, and a new one starts short and upright.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from plant3d.geometry.sampling import random_subset

TURNS = np.exp(2j * np.pi * np.arange(36) / 36)
SIZE, MOVING, BEARING, RANK = 3.0, 1.5, 0.6, 0.1  # costs of a match
# From the youngest leaf down: the least and the most by which the logarithm of its size is expected to rise.
LEAST_GROWTH, MOST_GROWTH = np.array([0.15, 0, -0.08, -0.1]), np.array([1.6, 0.7, 0.2, 0.1])
STEADINESS = np.array([0.25, 0.6, 1, 1])  # young leaves unfold and fall over
APPEARING, VANISHING, DYING = 1.0, 1.6, 0.6  # the last is of the oldest leaf
NEAR, FEWEST_POINTS, SCRAP = (
    0.06,
    20,
    0.3,
)  # shares of the plant's size; points; a share of the median leaf's area


class Scan(NamedTuple):
    """One date's (N, 3) points from the foot with z up, their organs (N,), and each leaf's length and area (L,)."""

    xyz: np.ndarray
    organ: np.ndarray
    lengths: np.ndarray
    areas: np.ndarray


class Tracked(NamedTuple):
    """A scan's (N,) organs with lasting numbers, and whether any were `mended` and not merely renumbered."""

    organ: np.ndarray
    mended: bool


def track_leaves(scans: Sequence[Scan]) -> list[Tracked]:
    """For one plant's scans in order of date. Leaves are numbered as they appeared, and then from the lowest."""
    numbers, turns = _follow(scans)
    organs = [np.append(own, -1)[scan.organ] for scan, own in zip(scans, numbers, strict=True)]
    present = np.array([np.isin(np.arange(1 + max(map(max, numbers))), own) for own in numbers])
    mended = [
        _mend(date, scans, organs, numbers[date], turns, present) if len(scans) >= 3 else False
        for date in range(len(scans))
    ]
    leaves = np.flatnonzero(present.any(axis=0))[1:]
    ranks = np.full(present.shape, np.nan)
    for date, own in enumerate(numbers):
        ranks[date, own] = np.arange(len(own))
    order = leaves[np.lexsort([np.nanmean(ranks[:, leaves], axis=0), present[:, leaves].argmax(axis=0)])]
    lasting = np.append(np.zeros(present.shape[1], np.int16), -1)
    lasting[order] = np.arange(1, len(order) + 1)
    return [Tracked(lasting[organ].astype(np.int16), own) for organ, own in zip(organs, mended, strict=True)]


def _follow(scans: Sequence[Scan]) -> tuple[list[np.ndarray], list[complex]]:
    """Each scan's track for each of its organs, with 0 for the stem, and the turn that aligns it with the first."""
    tracks, missed, numbers, turns = np.empty((0, 5), complex), np.empty(0), [], []
    for scan in scans:
        leaves = _describe(scan)
        _, turn, old, new = min((_match(tracks, missed, leaves, turn) for turn in TURNS), key=lambda m: m[0])
        leaves[:, 0] *= turn
        fresh = np.setdiff1d(np.arange(len(leaves)), new)
        own = np.zeros(len(leaves) + 1, int)
        own[1 + new], own[1 + fresh] = 1 + old, 1 + len(tracks) + np.arange(len(fresh))
        # A leaf that seems to have shrunk was cut short by the labels, and its next date should not pay for that.
        leaves[new, 2:4] = np.maximum(leaves[new, 2:4].real, 0.9 * tracks[old, 2:4].real)
        tracks[old], missed = leaves[new], missed + 1
        missed[old] = 0
        # A new leaf low on the plant may be a piece of another, so it has to be seen again to count.
        doubtful = (leaves[fresh, 1].real < np.median(leaves[:, 1].real)) & bool(len(new))
        tracks, missed = np.vstack([tracks, leaves[fresh]]), np.append(missed, doubtful)
        tracks[own[1:] - 1, 4] = own[1:].argsort().argsort() + (missed > 0).sum()
        numbers.append(own)
        turns.append(turn)
    return numbers, turns


def _describe(scan: Scan) -> np.ndarray:
    """(L, 5) each leaf's middle as x + iy and z, its length, the root of its area, and its rank."""
    counts = np.bincount(scan.organ.clip(min=0), minlength=len(scan.areas) + 1)[1:].clip(min=1)
    x, y, z = (np.bincount(scan.organ.clip(min=0), v, len(counts) + 1)[1:] / counts for v in scan.xyz.T)
    breadth = np.sqrt(scan.areas.clip(min=1e-8))
    lengths = np.where(np.isfinite(scan.lengths), scan.lengths, 3 * breadth)
    return np.column_stack([x + 1j * y, z, lengths, breadth, np.arange(len(counts))])


def _match(
    tracks: np.ndarray, missed: np.ndarray, leaves: np.ndarray, turn: complex
) -> tuple[float, complex, np.ndarray, np.ndarray]:
    """The cost of the best pairing at this turn, the turn, and the pairs' tracks and leaves."""
    before, now = tracks[:, None], leaves[None]
    places = before[..., 0], now[..., 0] * turn
    size = leaves[:, 2].real.max(initial=1e-6)
    change = np.log(now[..., 2:4].real / before[..., 2:4].real)
    youth = (missed == 0)[::-1].cumsum()[::-1].clip(1, len(MOST_GROWTH))[:, None, None] - 1
    youth[:1] = np.maximum(
        youth[:1], 2 * (len(tracks) > 1)
    )  # a seedling's first leaf is done when the second shows
    cost = SIZE * np.maximum(LEAST_GROWTH[youth] - change, change - MOST_GROWTH[youth]).clip(0, 1).mean(
        axis=-1
    )
    cost += (
        MOVING
        * STEADINESS[youth[..., 0]]
        * np.hypot(np.abs(places[0] - places[1]), np.abs(before[..., 1] - now[..., 1]))
        / size
    )
    outward = (
        np.tanh(np.minimum(*(np.abs(own[..., 0] / own[..., 2]) for own in (before, now))) / 0.25) ** 2
    )  # an upright leaf has no bearing
    cost += BEARING * outward * (1 - np.cos(np.angle(places[0]) - np.angle(places[1])))
    cost += RANK * np.abs(before[..., 4] - (missed > 0).sum() - now[..., 4]).clip(max=3)
    appearing = APPEARING * (0.3 + leaves[:, 2].real / size + 2 * np.abs(leaves[:, 0] / leaves[:, 2]))
    vanishing = np.where((missed == 0).cumsum() > 1, VANISHING, DYING) * 0.4**missed
    gain = (cost - appearing - vanishing[:, None]).clip(max=0)
    old, new = linear_sum_assignment(gain)
    paired = gain[old, new] < 0
    return float(gain[old, new].sum()), turn, old[paired], new[paired]


def _mend(
    date: int,
    scans: Sequence[Scan],
    organs: list[np.ndarray],
    own: np.ndarray,
    turns: Sequence[complex],
    present: np.ndarray,
) -> bool:
    """Undo, in `organs` and `present`, a leaf that only this date has, or that only it lacks."""
    scan, organ, changed = scans[date], organs[date], False
    inner = 0 < date < len(scans) - 1
    for number, leaf in enumerate(own[1:] if date < len(scans) - 1 else ()):
        scrap = scan.areas[number] < SCRAP * np.median(scan.areas)
        if (
            present[:, leaf].sum() == 1
            and (inner or scrap)
            and (rest := (organ != leaf) & (organ >= 0)).any()
        ):
            touched = organ[rest][KDTree(scan.xyz[rest]).query(scan.xyz[organ == leaf])[1]]
            organ[organ == leaf], present[date, leaf], changed = np.bincount(touched).argmax(), False, True
    for leaf in np.flatnonzero(present[date - 1] & ~present[date] & present[date + 1]) if inner else ():
        xy = scans[date + 1].xyz[:, :2] @ [1, 1j] * turns[date + 1] / turns[date]
        later = np.column_stack([xy.real, xy.imag, scans[date + 1].xyz[:, 2]])
        rows = random_subset(len(later), 20_000)
        distance, nearest = KDTree(later[rows]).query(scan.xyz)
        taken = (
            (organs[date + 1][rows][nearest] == leaf)
            & (distance < NEAR * np.ptp(later, axis=0).max())
            & (organ >= 0)
        )
        if taken.sum() >= FEWEST_POINTS:
            host = organ == np.bincount(organ[taken]).argmax()
            if (host & ~taken).sum() >= FEWEST_POINTS:
                organ[taken & host], present[date, leaf], changed = leaf, True, True
    return changed
