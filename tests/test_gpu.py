"""What only a GPU can show. Nothing here needs outside data."""

import numpy as np
import pytest
import torch

from plant3d.datamodules import CornDataModule
from plant3d.predictors.checkpoints import load_model
from plant3d.predictors.phenotyper import Phenotyper
from plant3d.simulation.orchard.aerial import aerial_photo
from plant3d.simulation.wheat.leaf_photos import wheat_photo

pytestmark = pytest.mark.gpu


@pytest.fixture
def tf32():
    yield lambda: torch.set_float32_matmul_precision("high")
    torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("task", ["corn_completion", "corn_organs"])
def test_tf32_leaves_the_gradients_of_our_networks_right(task, corn_folder, tf32):
    predictor = load_model("bundled", task, "cuda")
    data = CornDataModule(corn_folder, batch_size=8)
    data.prepare_for(predictor.preparation)
    data.setup()
    batch = [part.cuda() for part in next(iter(data.train_dataloader()))] + [10**6] * (
        task == "corn_completion"
    )

    def gradient():
        loss = predictor.network.losses(*batch)["loss"]
        return torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(predictor.parameters()))])

    exact = gradient()
    tf32()
    assert torch.cosine_similarity(exact, gradient(), dim=0) > 0.99


def test_a_plant_has_the_same_traits_as_on_the_cpu(maize, tf32):
    xyz = maize().xyz
    xyz = xyz[np.hypot(*xyz[:, :2].T) < 0.3]
    expected = Phenotyper.load(device="cpu")(xyz).traits
    tf32()
    found = Phenotyper.load(device="cuda")(xyz).traits
    for name in ("leaf_count", "height_m", "leaf_area_m2"):
        assert found[name] == pytest.approx(expected[name], rel=0.02)


@pytest.mark.parametrize(
    ("task", "photograph"), [("citrus_detection", aerial_photo), ("wheat_detection", wheat_photo)]
)
def test_a_photo_has_the_same_boxes_as_on_the_cpu(task, photograph):
    pixels = photograph(np.random.default_rng(2))[0]
    expected, found = (load_model("bundled", task, device)(pixels).boxes for device in ("cpu", "cuda"))
    assert len(expected) and abs(len(found) - len(expected)) <= 1
    assert np.median(np.abs(expected[:, None] - found).max(axis=2).min(axis=1)) < 1
