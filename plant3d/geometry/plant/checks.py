"""Telling one upright plant from what plainly is not."""

import numpy as np

from plant3d.errors import InputError
from plant3d.geometry.directions import axis_of
from plant3d.geometry.frames import LocalFrame
from plant3d.geometry.plant.stems import find_stem
from plant3d.geometry.sampling import random_subset

FEWEST_POINTS = 50
WIDEST = 3.0  # times the height; sprawling seedlings reach about 2
FLATTEST = 30.0  # not even a plant on its side
# Of `_plant_likeness`: a plant is upright above the first, and lying if a sideways view scores above a bar that
# rises with its upright score.
SURELY_UPRIGHT, LOWEST_LYING_BAR, HIGHEST_LYING_BAR, LYING_BAR_SLOPE = 0.85, 0.73, 0.95, 0.65
ALONG_AN_AXIS_DEG = 30  # within which a stem's direction has a name for --up
STEM_LAYERS, PATCHY_STEM_LAYERS = 15, 13  # twentieths of the height that a column must fill
CLOSEST_STEMS = 4  # in cells of 4% of the height


class ShapeError(InputError):
    """A cloud that does not look like one upright plant. The `finding` is the message without its advice."""

    def __init__(self, finding: str, advice: str) -> None:
        super().__init__(f"{finding}. {advice}")
        self.finding = finding


def unit_height(xyz: np.ndarray) -> np.ndarray:
    """An (N, 3) plant with z up, scaled to a height of 1, with its foot at the origin."""
    bottom, height = xyz[:, 2].min(), np.ptp(xyz[:, 2])
    foot = np.median(xyz[xyz[:, 2] <= bottom + 0.03 * height, :2], axis=0)
    return (xyz - [*foot, bottom]) / max(height, 1e-12)


def check_extent(xyz: np.ndarray, fewest: int = FEWEST_POINTS) -> None:
    """Refuse (N, 3) points that are too few, or too much in one place, to have a frame."""
    if len(xyz) < fewest:
        raise InputError(f"The cloud has {len(xyz)} measured points. A plant needs at least {fewest}.")
    sample = xyz[random_subset(len(xyz), 512)]
    if not np.isfinite(sample).all() or not np.diff(np.quantile(sample, [0.01, 0.99], axis=0), axis=0).any():
        raise InputError("The points lie in one place or are not finite. Check the export's coordinates.")


def check_not_lying(xyz: np.ndarray, frame: LocalFrame) -> None:
    """Refuse (N, 3) points in the frame if they show a plant on its side."""
    points, level, flatness = _spread(xyz)
    if flatness < FLATTEST and (direction := _stem_if_lying(points, level)) is not None:
        in_file = frame.matrix @ np.append(direction, 0)
        axis = axis_of(in_file / np.linalg.norm(in_file), ALONG_AN_AXIS_DEG)
        fix = f"Pass --up {axis}" if axis else "Turn it upright, or name its up axis with --up"
        raise ShapeError(f"The plant seems to lie on its side, with {frame.up_name} up", f"{fix}.")


def check_one_plant(xyz: np.ndarray) -> None:
    """Refuse (N, 3) points with z up if they show several plants, or ground."""
    points, _, flatness = _spread(xyz)
    stems = _count_stems(points) if flatness < FLATTEST else 0
    if stems > 1 or flatness > WIDEST:
        seen = f"about {stems} stems" if stems > 1 else "something far wider than it is tall"
        raise ShapeError(
            f"This is not one upright plant: it shows {seen}",
            "For a field scan, use `plant3d corn`; "
            "if another axis is up, name it with --up; if hanging leaves only look like a stem, pass --no-check.",
        )


def _spread(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """A centred sample, its horizontal principal axes (2, 2), and its width over its height."""
    points = xyz.take(random_subset(len(xyz), 30_000), axis=0)
    points = points - np.median(points[:4096], axis=0)
    level = np.linalg.eigh(np.cov(points[:4096, :2].T))[1]
    sample = np.column_stack([points[:4096, :2] @ level, points[:4096, 2]])
    *widths, height = np.diff(np.quantile(sample, [0.005, 0.995], axis=0), axis=0)[0]
    return points, level, max(widths) / max(height, 1e-300)


def _stem_if_lying(points: np.ndarray, level: np.ndarray) -> np.ndarray | None:
    """The (2,) horizontal direction along which the points make a far better plant than along z, if any."""
    upright = _plant_likeness(points[:2048])
    if upright > SURELY_UPRIGHT:
        return None
    turns = [np.array([[0, y, x], [0, -x, y], [1, 0, 0]]) for x, y in (*level.T, *-level.T)]
    likeness = [_plant_likeness(points[:2048] @ turn) for turn in turns]
    best = turns[int(np.argmax(likeness))]
    # A heavily occluded plant may show no stem at all, so only a clear rival counts. Rows and ground make many.
    bar = min(LOWEST_LYING_BAR + LYING_BAR_SLOPE * max(upright, 0), HIGHEST_LYING_BAR)
    if max(likeness) > bar and _count_stems(points @ best) <= 1:
        return best[:2, 2]
    return None


def _plant_likeness(points: np.ndarray) -> float:
    """About 1.1 for a vertical stem that is bare at its foot, and 0.2 for a plant on its side."""
    stem = find_stem(points)
    along = (points - stem.point) @ stem.direction
    off = np.linalg.norm(points - stem.point - np.outer(along, stem.direction), axis=1)
    bottom, top = np.quantile(along, [0.002, 0.998])
    size = max(top - bottom, 1.5 * np.quantile(off, 0.95))
    return stem.support + 0.3 * float((off[along <= bottom + 0.08 * (top - bottom)] < 0.05 * size).mean())


def _count_stems(points: np.ndarray) -> int:
    """Separate columns that hold points all the way through the lower three quarters of the height."""
    bottom, top = np.quantile(points[:4096, 2], [0.005, 0.995])
    height = top - bottom
    cells = (
        np.floor((points - [0, 0, bottom]) / (height * np.array([0.04, 0.04, 0.05])))
        .clip(-1e6, 1e6)
        .astype(int)
    )
    cells = cells[(cells[:, 2] >= 0) & (cells[:, 2] < STEM_LAYERS)]
    filled = np.unique(cells @ np.array([2**26, 16, 1]))
    # Columns are two cells by two and overlap, so that no stem is split between them.
    filled = np.unique(filled[:, None] + np.array([0, 16, 2**26, 2**26 + 16]))
    columns, layers = np.unique(filled >> 4, return_counts=True)
    places = np.column_stack(np.divmod(columns + 2**21, 2**22))

    def separate(candidates: np.ndarray) -> int:
        count = 0
        while len(candidates):
            candidates = candidates[np.abs(candidates - candidates[0]).max(axis=1) > CLOSEST_STEMS]
            count += 1
        return count

    # One leaf that hangs to the ground can pass for a patchy second stem, but two hardly do.
    patchy = separate(places[layers >= PATCHY_STEM_LAYERS])
    return patchy if patchy > 2 else separate(places[layers == STEM_LAYERS])
