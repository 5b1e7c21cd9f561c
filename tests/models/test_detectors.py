import pytest
import torch
from torchvision.ops import complete_box_iou_loss

from plant3d.models.blocks.crops import cut_crops
from plant3d.models.detection.cascade import Cascade
from plant3d.models.detection.yolo import complete_iou
from plant3d.models.detection.yolov4 import YoloV4
from plant3d.models.detection.yolov5 import YoloV5
from plant3d.models.lai.paper import VoVNet, VPNet


@pytest.mark.parametrize(
    ("build", "count"),
    [(lambda: YoloV5(80), 7_235_389), (lambda: YoloV4(80), 64_363_101), (VoVNet, 3_013_249)],
    ids=["yolov5s", "yolov4", "vovnet"],
)
def test_networks_have_their_published_sizes(build, count):
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in build().parameters()) == count


def test_vpnet_has_the_papers_dense_layers():
    with torch.device("meta"):
        shapes = [tuple(m.weight.shape[::-1]) for m in VPNet().modules() if isinstance(m, torch.nn.Linear)]
    assert shapes == [(2048, 1024), (1024, 512), (1024, 2048), (2048, 1024), (1024, 512), (512, 10), (10, 1)]


def test_complete_iou_is_torchvisions():
    low = 50 * torch.rand(2, 40, 2, generator=torch.Generator().manual_seed(0))
    found, truth = torch.cat([low, low + 5 + low.flip(1)], dim=-1)
    assert 1 - complete_iou(found, truth) == pytest.approx(complete_box_iou_loss(found, truth), abs=1e-5)


@pytest.mark.parametrize(
    "build",
    [
        lambda: YoloV5(3, 4, "muon"),
        lambda: YoloV4(3, 2, 1, "se", "muon"),
        lambda: YoloV4(3, 2, 1, "cbam", "muon"),
        lambda: Cascade(3, 4),
    ],
    ids=["yolov5s", "yolov4 with SE", "yolov4 with CBAM", "cascade"],
)
def test_a_detector_learns_one_batch(build):
    torch.manual_seed(0)
    network, images = build(), torch.zeros(2, 3, 64, 96)
    targets = torch.tensor([[0, 2, 50, 8, 80, 44], [1, 1, 6, 30, 26, 60]])
    for image, _, left, top, right, bottom in targets.tolist():
        images[image, image, top:bottom, left:right] = 255
    optimizer = network.optimizer(0.03)
    for step in range(80):
        for group in optimizer.param_groups:
            group["lr"] = 0.03 * min(1, 2 - step / 40)
        optimizer.zero_grad()
        network.losses(images, targets.float())["loss"].backward()
        optimizer.step()
    boxes, scores, classes = network.detections(images)
    best = torch.arange(2), scores.argmax(dim=1)
    assert (complete_iou(boxes[best], targets[:, 2:].float()) > 0.6).all() and classes[best].tolist() == [
        2,
        1,
    ]
    assert network.losses(images, targets[:0].float())["loss"].isfinite()


def test_a_crop_is_its_box_stretched_to_a_square():
    image = torch.zeros(3, 60, 200)
    image[0, 10:20, 100:140] = 255
    (crop,) = cut_crops(image, torch.tensor([[100.0, 20]]), torch.tensor([[40.0, 10]]))
    assert crop[0, 2:22, 26:46].min() > 254 and crop[0].mean() == pytest.approx(255 / 4, rel=0.03)
