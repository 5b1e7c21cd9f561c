"""Each Metric works alone, and over several batches."""

import pytest
import torch

from plant3d import metrics

LINE = torch.linspace(0, 1, 101)[None, :, None] * torch.tensor([1.0, 0, 0])
ASIDE = torch.tensor([0, 0.004, 0])


def test_distances_are_means_over_samples_not_batches():
    l2, l1, f = metrics.ChamferDistance(scale=1e4), metrics.ChamferDistance(False, 1e3), metrics.FScore(0.005)
    for metric in (l2, l1, f):
        metric.update((LINE + ASIDE).expand(3, -1, -1), LINE.expand(3, -1, -1))
        metric.update(LINE + 2 * ASIDE, LINE)
    assert [float(metric.compute()) for metric in (l2, l1, f)] == pytest.approx([0.56, 5, 0.75], rel=1e-4)


def test_completion_scores_see_the_gap():
    scores = metrics.CompletionScores()(LINE[:, :76], LINE, LINE[:, :50])
    assert scores["added_precision"] == 1 and float(scores["gap_recall"]) == pytest.approx(0.5, abs=0.03)


def test_leaf_scores_do_not_depend_on_the_numbering():
    true = torch.tensor([[0, 1, 1, 2, 2]] * 2)
    scores = metrics.LeafScores()(torch.tensor([[0, 2, 2, 1, 1], [0, 1, 1, 0, 0]]), true)
    assert [float(scores["leaf_f1"]), float(scores["count_error"])] == pytest.approx([5 / 6, 0.5])


def test_lai_scores_pool_their_batches():
    (metric := metrics.LaiScores()).update(torch.tensor([1.0, 2]), torch.tensor([1.0, 1]))
    metric.update(torch.tensor([3.0, 3]), torch.tensor([3.0, 3]))
    assert {name: float(value) for name, value in metric.compute().items()} == {
        "mae": 0.25,
        "mse": 0.25,
        "r2": 0.75,
    }


def test_detection_scores_rank_boxes_across_images():
    box, far, label = torch.tensor([[0.0, 0, 10, 10]]), torch.tensor([[50.0, 50, 60, 60]]), torch.tensor([0])
    metric = metrics.DetectionScores(threshold=0.5)
    for found, score in ((box, 0.6), (far, 0.9)):
        metric.update(
            [{"boxes": found, "scores": torch.tensor([score]), "labels": label}],
            [{"boxes": box, "labels": label}],
        )
    scores = metric.compute()
    assert [float(scores["f1"]), float(scores["map50"])] == pytest.approx([0.5, 0.25], abs=0.01)


def test_scores_of_generated_images():
    assert metrics.RPrecision()(torch.eye(4)[[0, 1, 3, 2]], torch.eye(4)) == 0.5
    assert float(metrics.InceptionScore()(torch.eye(4))) == pytest.approx(4)
