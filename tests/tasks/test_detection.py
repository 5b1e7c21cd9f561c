import numpy as np
import pytest
import torch
from torchmetrics.detection import MeanAveragePrecision

from plant3d import load_model
from plant3d.fit import main
from plant3d.geometry.boxes import non_max_suppression
from plant3d.metrics.detection import (
    MatchedImage,
    best_threshold,
    counting_threshold,
    detection_scores,
    true_positives,
)
from plant3d.models.detection.yolov4 import ANCHORS
from plant3d.pipelines import detect, evaluate
from plant3d.predictors.detection import Detections
from plant3d.tasks import CitrusDetection

BRIEF = ["--preset=small", "--trainer.accelerator=cpu", "--data.num_workers=0", "--trainer.max_epochs=1"]
TINY = ["--model.width=2", "--model.image_size=64", "--data.batch_size=2", "--data.samples_per_epoch=4"]


def judged(seed, count=40, noise=3.0):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 900, (count, 2))
    truth, classes = (
        np.hstack([corners, corners + rng.uniform(15, 50, (count, 2))]),
        rng.integers(3, size=count),
    )
    rows = rng.integers(count, size=count) if noise else np.arange(count)
    found = Detections(
        truth[rows] + rng.normal(0, noise, (count, 4)), np.sort(rng.random(count))[::-1], classes[rows]
    )
    return MatchedImage(None, None, found, truth, classes, true_positives(found, truth, classes))


def test_map_is_cocos():
    images, reference = [judged(seed) for seed in range(4)], MeanAveragePrecision(backend="faster_coco_eval")
    for image in images:
        found = dict(
            zip(("boxes", "scores", "labels"), (torch.tensor(c.copy()) for c in image.found), strict=True)
        )
        reference.update(
            [found], [{"boxes": torch.tensor(image.boxes), "labels": torch.tensor(image.classes)}]
        )
    theirs, ours = reference.compute(), detection_scores(images, 0.5)
    assert [ours["map50"], ours["map"]] == pytest.approx(
        [float(theirs["map_50"]), float(theirs["map"])], abs=2e-3
    )


def test_a_crowded_image_can_be_perfect():
    images = [judged(0, 400, noise=0)]
    assert set(detection_scores(images, 0).values()) == {1}
    assert counting_threshold(images) == images[0].found.scores[-1]
    assert best_threshold([images]) < 0.05


def test_a_box_that_has_lost_suppresses_no_other():
    boxes = np.array([[0, 0, 10, 10], [3, 0, 13, 10], [6, 0, 16, 10], [7, 1, 10, 4]], float)
    assert list(non_max_suppression(boxes, np.array([0.9, 0.8, 0.7, 0.6]), 0.45)[0]) == [0, 2, 3]
    assert list(non_max_suppression(boxes, np.array([0.9, 0.8, 0.7, 0.6]), 0.45, 0.75)[0]) == [0, 2]


def test_a_crown_detector_is_trained_scored_and_used(tmp_path, crown_folder):
    flags = [
        "--task=citrus_detection",
        f"--data.root={crown_folder}",
        f"--out={tmp_path}",
        "--model.optimizer=sgd",
    ]
    assert main([*flags, *BRIEF, *TINY]) == 0
    assert (tmp_path / "examples.png").exists()
    assert evaluate(tmp_path / "best.ckpt", crown_folder, device="cpu").loc["all", "scans"] == 1
    assert CitrusDetection.load_from_checkpoint(tmp_path / "best.ckpt").predictor.image_size == 64
    found = detect(
        "crowns",
        [crown_folder / "val"],
        tmp_path / "found",
        checkpoints=[tmp_path / "best.ckpt"],
        threshold=0.001,
    )
    assert len(found.boxes) and not found.failures


def test_yolov4_fits_its_anchors_to_the_leaves_and_trains_at_many_scales(tmp_path, leaf_folder):
    flags = [
        "--task=wheat_detection",
        f"--data.root={leaf_folder}",
        f"--out={tmp_path}",
        "--model.multi_scale=true",
    ]
    assert main([*flags, *BRIEF, *TINY, "--model.attention=cbam"]) == 0
    anchors = load_model(tmp_path / "best.ckpt", "wheat_detection").network.anchors
    assert anchors.max() <= 64 < max(ANCHORS)
