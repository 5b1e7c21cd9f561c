import numpy as np
import pandas as pd
import pytest

import plant3d
from plant3d.cli import main
from plant3d.geometry.plant.normalisation import plant_frame
from plant3d.metrics.organs import score_organs
from plant3d.predictors.phenotyper import Phenotyper
from plant3d.simulation import occlude


@pytest.fixture(scope="module")
def plant(maize):
    return maize(0.9, 21, 12_000)


@pytest.fixture(scope="module")
def whole(plant):
    return plant3d.measure(plant)


def test_a_whole_plant_is_labelled_from_the_lowest_leaf_and_keeps_its_points(plant, whole):
    measured = whole.cloud.select(~whole.cloud.synthetic)
    assert np.array_equal(measured.xyz, plant.xyz)
    assert np.array_equal(measured.attributes["input_organ"], plant.attributes["organ"])
    assert (measured.attributes["organ"] == plant.attributes["organ"]).mean() > 0.9
    assert whole.traits["synthetic_share"] < 0.05


def test_completion_halves_the_error_in_leaf_area(plant, whole):
    points = plant_frame(plant.xyz).apply(plant.xyz)
    scan = plant.select(occlude(points, plant.attributes["organ"], np.random.default_rng(1), "canopy"))
    filled, bare = (plant3d.measure(scan, complete).traits for complete in (True, False))
    errors = [abs(traits["leaf_area_m2"] - whole.traits["leaf_area_m2"]) for traits in (filled, bare)]
    assert errors[0] < errors[1] / 2 and filled["synthetic_share"] > 0.1 and bare["synthetic_share"] == 0


def test_unit_place_and_up_axis_change_no_trait(plant, whole):
    moved = plant3d.Cloud(plant.xyz[:, [1, 2, 0]] * 1000 + [5e8, 7, 2e9], unit="mm", up="y")
    traits = plant3d.measure(moved).traits
    assert (traits.pop("x"), traits.pop("y")) == pytest.approx((5e8, 2e9), abs=30)
    assert traits == pytest.approx({name: whole.traits[name] for name in traits}, rel=0.02, abs=0.005)


def test_a_batch_goes_on_past_bad_files(plant, whole, tmp_path, capsys):
    soil = np.random.default_rng(0).uniform(-0.3, 0.3, (4000, 3)) * [1, 1, 0.01]
    plant3d.write(plant3d.Cloud(np.vstack([plant.xyz, soil])), tmp_path / "in" / "=1+1.ply")
    plant3d.write(plant3d.Cloud(plant.xyz * 1000), tmp_path / "in" / "giant.laz")
    (tmp_path / "in" / "broken.las").write_text("no cloud")
    command = ["traits", str(tmp_path / "in"), "--out", str(tmp_path / "out"), "--date", "2027-06-01"]
    assert main(command) == 2
    errors = capsys.readouterr().err
    assert "broken.las" in errors and "--unit mm" in errors
    (row,) = pd.read_csv(tmp_path / "out/plants.csv").to_dict("records")
    assert (row["plant"], row["date"], row["leaf_count"]) == (
        "'=1+1",
        "2027-06-01",
        pytest.approx(whole.traits["leaf_count"], abs=1),
    )
    assert (plant3d.read(tmp_path / "out/=1+1.ply").attributes["organ"] == -1).sum() == pytest.approx(
        4000, rel=0.05
    )
    before = (tmp_path / "out/plants.csv").read_bytes()
    assert main(command) == 2 and "--overwrite" in capsys.readouterr().err
    assert main([*command, "--overwrite", "--unit", "mm", "--up", "x"]) == 2  # now every file fails
    assert (tmp_path / "out/plants.csv").read_bytes() == before


def test_each_checkpoint_replaces_the_model_of_its_own_task(tiny_checkpoint):
    models = Phenotyper.load([tiny_checkpoint])
    assert (
        type(models.completer.network).__name__ == "GRNet" and models.labeller is Phenotyper.load().labeller
    )
    with pytest.raises(plant3d.InputError, match="would not be used"):
        Phenotyper.load([tiny_checkpoint], complete=False)


def test_organ_scores_count_merged_leaves():
    true = np.repeat([0, 1, 2, 3], [10, 30, 10, 20])
    assert score_organs(np.array([0, 7, 3, 1])[true], true) == {
        "iou_error": 0,
        "leaf_f1": 1,
        "count_error": 0,
    }
    merged = score_organs(np.array([0, 1, 1, 2])[true], true)
    assert (merged["leaf_f1"], merged["count_error"]) == (0.8, 1)
