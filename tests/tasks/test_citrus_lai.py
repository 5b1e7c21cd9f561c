import numpy as np
import pandas as pd
import pytest
import torch

from plant3d import InputError, load_model
from plant3d.datamodules import CitrusDataModule
from plant3d.fit import main
from plant3d.models.lai.regressions import Ridge
from plant3d.pipelines.orchard_surveys.estimator import Estimator
from plant3d.predictors.lai import LaiPredictor, TreeScan
from plant3d.simulation.orchard.survey import survey_orchard
from plant3d.tasks import CitrusLAI

BRIEF = ["--task=citrus_lai", "--preset=small", "--trainer.accelerator=cpu", "--data.num_workers=0"]


@pytest.fixture(scope="module")
def tree():
    survey = survey_orchard(np.random.default_rng(0), 1)
    own = survey.owner == 0
    return TreeScan(
        survey.xyz[own] + [655_000, 2_592_974, 6], survey.colours[own], survey.ortho, survey.density
    )


def test_ten_seeds_test_every_tree_once_at_seven_to_two_to_one(tree_folder):
    tested = []
    for seed in range(20):
        data = CitrusDataModule(tree_folder, seed=seed)
        data.setup()
        names = [{tree.name for tree in data.plants[split]} for split in ("train", "val", "test")]
        assert [len(split) for split in names] == [21, 6, 3] and len(set.union(*names)) == 30
        tested.append(names[2])
    assert len(set.union(*tested[:10])) == len(set.union(*tested[10:])) == 30 and tested[:10] != tested[10:]


def test_fewer_readings_keep_the_test_trees(tree_folder):
    whole, few = CitrusDataModule(tree_folder), CitrusDataModule(tree_folder, readings=9)
    whole.setup(), few.setup()
    assert few.plants["test"] == whole.plants["test"] and [len(few.plants[s]) for s in ("train", "val")] == [
        7,
        2,
    ]


def test_the_order_of_points_and_the_surveys_origin_do_not_matter(tree):
    order, model = np.random.default_rng(1).permutation(len(tree.xyz)), load_model("bundled", "citrus_lai")
    moved = tree._replace(xyz=tree.xyz[order] - [655_000, 2_592_974, 6], colours=tree.colours[order])
    first, second = model([tree, moved])["lai"]
    assert first == pytest.approx(second, rel=2e-3) and first > 0


@pytest.mark.parametrize(("normalisation", "tallest"), [("minmax", 1), ("shared", None), ("none", 8)])
def test_pcnet_scales_its_points_as_asked(tree, normalisation, tallest):
    points = LaiPredictor("pcnet", {"width": 4, "normalisation": normalisation}).prepare(tree)["points"]
    assert points.shape == (2048, 6) and (points[:, 0].diff() >= 0).all()
    assert points[:, 2].max() == pytest.approx(tallest or np.ptp(tree.xyz[:, 2]) / 6, rel=0.25)


def test_any_timm_network_can_be_the_backbone(tree):
    assert (
        CitrusLAI("vpnet", width=4, backbone="test_resnet", image_size=64).eval()([tree])["lai"].notna().all()
    )
    for settings, message in [
        ({"backbone": "hf-hub:timm/resnet18"}, "timm has no network"),
        ({"network": "vovnet", "activation": "relu"}, "would ignore --model.activation"),
    ]:
        with pytest.raises(InputError, match=message):
            CitrusLAI(**settings)


def test_leaving_out_in_closed_form_is_leaving_out():
    torch.manual_seed(0)
    statistics = torch.randn(30, 14)
    lai = (0.7 + 0.3 * statistics[:, 0] + 0.1 * torch.randn(30)).exp()
    leave_one_out, network = Ridge().fit_leave_one_out({"statistics": statistics}, lai), Ridge()
    for row in (0, 11, 29):
        others = torch.arange(30) != row
        network.fit_leave_one_out({"statistics": statistics[others]}, lai[others])
        assert float(network({"statistics": statistics})[row]) == pytest.approx(
            float(leave_one_out[row]), rel=0.02
        )


def test_nine_in_ten_new_trees_fall_in_their_interval():
    torch.manual_seed(0)
    inside = []
    for _ in range(30):
        statistics = torch.randn(120, 14)
        lai = ((1.6 + 0.1 * statistics[:, :3].sum(dim=1) + 0.05 * torch.randn(120)).exp() - 2).numpy()
        predictor, trees = LaiPredictor("ridge", {}), [{"statistics": row} for row in statistics]
        predictor.calibrate(trees[:25], lai[:25])
        estimates = predictor.estimate(trees[25:])
        inside.append(((estimates["lai_low"] < lai[25:]) & (lai[25:] < estimates["lai_high"])).mean())
    assert 0.88 < np.mean(inside) < 0.96


def test_two_lucky_validation_trees_do_not_make_a_network_sure(tree):
    predictor = LaiPredictor("pcnet", {"width": 4})
    predictor.calibrate([predictor.prepare(tree)] * 4, np.array([1, 2, 3, 4.0]), errors=np.zeros(2))
    assert predictor.margin > 0.3


@pytest.mark.parametrize(
    "flags",
    [
        [
            "--model.network=vpnet",
            "--model.width=4",
            "--model.loss=l2",
            "--trainer.max_epochs=1",
            "--data.samples_per_epoch=32",
        ],
        ["--init-from=bundled", "--trainer.max_epochs=1", "--data.samples_per_epoch=32"],
        ["--model.network=calibrated"],
    ],
    ids=["vpnet", "fine-tuned", "calibrated"],
)
def test_an_estimator_is_trained_and_gives_intervals(tmp_path, tree_folder, tree, flags):
    assert main([*BRIEF, f"--data.root={tree_folder}", f"--out={tmp_path}", *flags]) == 0
    scores = pd.read_csv(tmp_path / "test_scores.csv").iloc[0]
    assert scores["mae"] < scores["constant_mae"] * (1.5 if "--model.network=vpnet" in flags else 0.7)
    row = CitrusLAI.load_from_checkpoint(tmp_path / "best.ckpt").eval()([tree]).iloc[0]
    assert row["lai_low"] < row["lai"] < row["lai_high"]
    assert not Estimator.load(tmp_path / "best.ckpt", "cpu")._knows_real_trees
