import numpy as np
import pandas as pd
import pytest

from plant3d.metrics.completion import score_completion
from plant3d.metrics.scans import ScanScores, summarise

LINE = np.linspace(0, 10, 11)[:, None] * [1, 0, 0] + [441_000, 2_592_974, 0]


def test_scores_worked_by_hand():
    partial = LINE[:8]
    predicted = np.vstack([partial, LINE[8] + [0, 0.05, 0], LINE[9] + [0, 0.5, 0]])
    errors, misses = np.array([0.005, 0.05]), np.array([0.005, 0.05, np.hypot(0.1, 0.05)])
    precision, recall = 9 / 10, 9 / 11
    assert score_completion(partial, predicted, LINE) == pytest.approx(
        {
            "cd": 1e4 * ((errors**2).sum() / 10 + (misses**2).sum() / 11),
            "f_score": 2 * precision * recall / (precision + recall),
            "gap_recall": 1 / 3,
            "added_precision": 1 / 2,
            "cd_l1": 1e3 * (errors.sum() / 10 + misses.sum() / 11) / 2,
        },
        rel=1e-4,
    )


def test_repeating_points_gains_nothing():
    predicted = np.vstack([LINE[:8], LINE[9] + [0, 1, 0]])
    padded = np.vstack([predicted, *[LINE[:8]] * 20])
    assert score_completion(LINE[:8], padded, LINE) == score_completion(LINE[:8], predicted, LINE)


def test_the_uncompleted_input_has_no_added_precision():
    scores = score_completion(LINE[:8], LINE[:8], LINE)
    assert scores["gap_recall"] == 0 and np.isnan(scores["added_precision"])


def test_a_scan_counts_once_and_groups_are_averaged_apart():
    metric = ScanScores(("cd",))
    for scan, cd in [(0, 1.0), (2, 8.0), (1, 3.0), (0, 1.0)]:
        metric.update(scan, {"cd": cd})
    labels = pd.DataFrame(
        {"stage": ["early", "early", "late"], "occlusion": "", "source": "", "data": "real"}
    )
    summary = summarise(labels.join(metric.table()))
    assert summary["cd"].to_dict() == {"all": 4.0, "stage/early": 2.0, "stage/late": 8.0}
