"""Zadoks growth stages from counts of leaves and ears, and the dates between which a plant reached them."""

import numpy as np
import pandas as pd

from plant3d.geometry.silhouette import foot_and_top, shoots_at_the_base
from plant3d.io.datasets.box_labels import EAR, ORGAN_CLASSES, UNFOLDED
from plant3d.pipelines.wheat_photos.columns import STAGE_COLUMNS
from plant3d.predictors.detection import Detections

CODES = {  # in the order in which a plant reaches them: the stage's name, and the word for it in a description
    10: ("first leaf through coleoptile", "seedling"),
    11: ("first leaf unfolded", "seedling"),
    12: ("2 leaves unfolded", "seedling"),
    13: ("3 leaves unfolded", None),
    21: ("main shoot and 1 tiller", None),
    39: ("flag leaf unfolded", "booting"),
    55: ("half of ear emerged", None),
}
ORDER = list(CODES)
OPTIONAL = 21  # not every plant tillers
MOST_DISSENT = 0.25
UPPER = 0.4  # of the plant's height: above this, only a stem that has elongated carries whole leaves or ears
FLAG_LEAF = 0.5  # of the same: a seedling's top leaf starts lower
# The least that any wheat has at a code, with a wide margin: days after sowing, degree days, and height in metres.
EARLIEST = {21: (10, 200, 0.05), 39: (24, 450, 0.2), 55: (30, 550, 0.25)}


def code_of(found: Detections, mask: np.ndarray) -> int | None:
    """The latest code that one photo's boxes show and its mask supports. A growing shoot's top leaf is folded."""
    unfolded, folded, ears = np.bincount(found.classes, minlength=len(ORGAN_CLASSES))
    (foot, top), leaves = foot_and_top(mask), unfolded + folded
    lowest = (foot - found.boxes[:, 3]) / (foot - top)
    high = lowest > UPPER
    high_leaves = (high & (found.classes == UNFOLDED)).sum()
    if (high & (found.classes == EAR)).any() and high_leaves >= 1:
        return 55
    if ears >= leaves:  # as in a close-up, where the counts say nothing of the plant
        return None
    if unfolded >= 4 and not folded and high_leaves >= 2 and lowest.max() > FLAG_LEAF:
        return 39
    if leaves >= 4 and (folded >= 2 or leaves >= 6) and (shoots_at_the_base(mask) >= 2 or leaves >= 8):
        return 21
    # A young plant's top leaf is the folded one, whatever it looks like.
    return 9 + min(int(leaves), 4)


def too_early(photos: pd.DataFrame) -> pd.Series:
    """Whether each photo's `zadoks` is more than its age, degree days or height allow."""
    least = np.array([EARLIEST.get(code, (0, 0, 0)) for code in photos["zadoks"].fillna(0)])
    return (photos[["days_after_sowing", "degree_days", "height_m"]].astype(float) < least).any(axis=1)


def plant_stages(photos: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame] | None:
    """For one plant's photos, with `time` and their own `zadoks`: each one's code, and the rows of `stages.csv`.

    The photos of one day vote, and the codes are the course, never going back, that the fewest photos dispute. None if
    too many are far from any such course, as photos of several plants would be.
    """
    seen = photos["zadoks"].dropna().map(ORDER.index)
    visit, days = pd.factorize(photos["time"].dt.normalize()[seen.index], sort=True)
    if not len(days):
        return None
    distances = np.abs(seen.to_numpy(int)[:, None] - np.arange(len(ORDER)))
    costs = np.zeros((len(days), len(ORDER)))
    np.add.at(costs, visit, (distances > 0) + 0.1 * distances)
    course = _cheapest_rising(costs)
    # Between three leaves and the flag leaf, a miscount of the folded ones is no sign of another plant.
    if (np.abs(course[visit] - seen) > np.where(course[visit] < ORDER.index(21), 1, 2)).mean() > MOST_DISSENT:
        return None
    dated, rows = photos.loc[seen.index].assign(visit=visit).sort_values("time"), []
    for step, code in enumerate(ORDER[: course[-1] + 1]):
        first = int(np.searchsorted(course, step))
        if step >= course[0] and (code != OPTIONAL or course[first] == step):
            shown = dated[dated["visit"] == first].iloc[0]
            before = dated["time"][dated["visit"] < first].max()
            rows.append([shown["plant"], code, CODES[code][0], before, *shown[["time", *STAGE_COLUMNS[-2:]]]])
    codes = pd.Series(np.take(ORDER, course[visit]), seen.index)
    return codes, pd.DataFrame(rows, columns=STAGE_COLUMNS)


def _cheapest_rising(costs: np.ndarray) -> np.ndarray:
    """(D,) a column for each row of (D, K) costs, never to the left of the one before, with the least sum."""
    totals = costs.copy()
    for row in range(1, len(costs)):
        totals[row] += np.minimum.accumulate(totals[row - 1])
    course = [costs.shape[1] - 1]
    for row in totals[::-1]:
        course.append(int(row[: course[-1] + 1].argmin()))
    return np.array(course[:0:-1])
