import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import plant3d
from plant3d.cli import main
from plant3d.geometry.measurable import measurable_plant
from plant3d.geometry.plant.normalisation import plant_frame
from plant3d.io.outputs import files_under
from plant3d.pipelines import complete_files, evaluate
from plant3d.simulation import occlude

UTM = np.array([441_000.0, 2_592_974.0, 80.0])


@pytest.fixture(scope="module")
def scan(maize):
    plant = maize(0.6, 11, 9000)
    points = plant_frame(plant.xyz).apply(plant.xyz)
    return plant.select(occlude(points, None, np.random.default_rng(1), "holes"))


@pytest.fixture(params=["bundled", "msgrnet_oa"])
def model(request, tiny_checkpoint):
    return None if request.param == "bundled" else tiny_checkpoint


def added(cloud):
    return cloud.xyz[cloud.synthetic]


def test_measured_points_stay_and_added_ones_are_flagged_and_new(scan, model):
    whole = plant3d.complete(scan, model)
    assert np.array_equal(whole.xyz[~whole.synthetic], scan.xyz)
    assert np.array_equal(whole.attributes["organ"][: len(scan)], scan.attributes["organ"])
    assert len(added(whole)) > 50
    assert KDTree(scan.xyz).query(added(whole))[0].min() > 0.005 * plant_frame(scan.xyz).scale[0]


def test_completing_again_gives_the_same_cloud(scan, model):
    once = plant3d.complete(scan, model)
    assert np.array_equal(plant3d.complete(once, model).xyz, once.xyz)


@pytest.mark.parametrize(
    ("scale", "turn", "shift"), [(1, 0, UTM), (1000, 0, 0), (1, 2.1, 0), (1000, 4.0, UTM)]
)
def test_the_completion_moves_with_the_plant(scan, model, scale, turn, shift):
    rotation = Rotation.from_euler("z", turn)
    moved = np.round(rotation.apply(scan.xyz), 4) * scale + shift  # rounded as a file would
    back = rotation.inv().apply((added(plant3d.complete(plant3d.Cloud(moved), model)) - shift) / scale)
    expected = added(plant3d.complete(scan, model))
    for one, other in ((back, expected), (expected, back)):
        assert KDTree(other).query(one)[0].mean() < 0.005 * np.ptp(scan.xyz, axis=0).max()


def test_another_up_axis_and_a_z_in_feet_give_the_same_completion(scan):
    expected = added(plant3d.complete(scan))
    y_up = plant3d.complete(plant3d.Cloud(scan.xyz[:, [1, 2, 0]], up="y"))
    np.testing.assert_allclose(added(y_up)[:, [2, 0, 1]], expected, atol=1e-5)
    feet = np.array([1, 1, 0.3048])
    mixed = plant3d.complete(replace(scan, xyz=scan.xyz / feet, z_unit="ft"))
    assert KDTree(expected).query(added(mixed) * feet)[0].mean() < 1e-3


def test_the_bundled_model_fills_gaps_and_knows_when_it_is_sure(maize, scan):
    truth = maize(0.6, 11, 60_000).xyz
    size = np.ptp(truth, axis=0).max()
    whole = plant3d.complete(scan)
    gaps = truth[KDTree(scan.xyz).query(truth)[0] > 0.02 * size]
    assert (KDTree(added(whole)).query(gaps)[0] < 0.01 * size).mean() > 0.6
    right = KDTree(truth).query(added(whole))[0] < 0.01 * size
    confidence = whole.attributes["confidence"][whole.synthetic]
    assert (whole.attributes["confidence"][~whole.synthetic] == 1).all()
    assert confidence.min() >= 0 and confidence.max() <= 1
    assert right[confidence > np.median(confidence)].mean() > right[confidence < np.median(confidence)].mean()


@pytest.mark.parametrize("points", [500, 16_000, 400_000])
def test_a_whole_plant_gains_almost_nothing_at_any_density(maize, points):
    truth = maize(0.5, 12, 400_000)
    whole = plant3d.complete(truth.select(slice(points)))
    far = KDTree(truth.xyz[:50_000]).query(added(whole))[0] > 0.02 * np.ptp(truth.xyz, axis=0).max()
    assert far.sum() / len(whole) < (0.01 if points > 500 else 0.05)


def test_a_batch_keeps_names_and_formats_and_outlives_its_failures(scan, maize, tmp_path, capsys):
    for name in ("a.LAZ", "b.ply", "c.csv", "d.pts"):
        plant3d.write(plant3d.Cloud(scan.xyz), tmp_path / "in" / name)
    (tmp_path / "in" / "broken.las").write_text("not a cloud")
    plant3d.write(plant3d.Cloud(maize(0.8).xyz[:, [1, 2, 0]]), tmp_path / "in" / "lying.ply")
    assert main(["complete", str(tmp_path / "in"), "--out", str(tmp_path / "out"), "--up", "z"]) == 2
    printed = capsys.readouterr()
    assert "4 of 6" in printed.out and "broken.las" in printed.err
    assert "lying.ply" in printed.err and "--up y" in printed.err
    assert sorted(path.name for path in files_under(tmp_path / "out")) == ["a.LAZ", "b.ply", "c.csv", "d.laz"]
    for path in files_under(tmp_path / "out"):
        cloud = plant3d.read(path)
        assert (~cloud.synthetic).sum() == len(scan) < len(cloud)


def test_nothing_is_replaced_without_overwrite(scan, tmp_path):
    plant3d.write(scan, tmp_path / "one" / "plant.laz")
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    before = (tmp_path / "one" / "plant.laz").read_bytes()
    assert "--overwrite" in complete_files([tmp_path / "one"], tmp_path / "one").failures[0]
    assert (tmp_path / "one" / "plant.laz").read_bytes() == before
    both = complete_files(
        [tmp_path / "one", tmp_path / "two"], tmp_path / "out", overwrite=True, pictures=True
    )
    assert len(both.written) == 1 and "would both become" in both.failures[0]
    assert (tmp_path / "out" / "plant.laz.png").read_bytes().startswith(b"\x89PNG")


def test_evaluate_agrees_with_the_reference_scorer_on_real_plants(shared_data, tmp_path):
    for kind in ("complete", "partial"):
        (tmp_path / "plants" / kind).mkdir(parents=True)
        for path in (shared_data / "maize" / "test" / kind).glob("*4[._]*"):
            shutil.copy(path, tmp_path / "plants" / kind)
    assert not complete_files([tmp_path / "plants" / "partial"], tmp_path / "done").failures
    scorer = shared_data.parent / "tools" / "score_completion.py"
    printed = subprocess.check_output(
        [sys.executable, scorer, tmp_path / "plants", tmp_path / "done"], text=True
    )
    ours = evaluate("bundled", tmp_path / "plants").loc[
        "all", ["cd", "f_score", "gap_recall", "added_precision"]
    ]
    assert list(ours) == pytest.approx(list(json.loads(printed.splitlines()[-1]).values()), rel=0.02)


def test_odd_names_and_a_plant_too_large_for_memory_stop_no_other(scan, tmp_path, monkeypatch, capsys):
    for name in (os.fsdecode(b"M\xe4rz.laz"), "june/a.laz", "july/a.laz"):
        plant3d.write(scan, tmp_path / "in" / name)
    plant3d.write(scan.select(slice(999)), tmp_path / "in" / "huge.laz")

    def limited(cloud):
        return measurable_plant(cloud) if len(cloud) != 999 else np.empty(2**60, np.uint8)

    for verb in ("complete", "traits"):
        monkeypatch.setattr("plant3d.pipelines.corn_scans.standing.measurable_plant", limited)
        assert main([verb, str(tmp_path / "in"), "--out", str(tmp_path / "in" / verb)]) == 2
        printed = capsys.readouterr()
        assert (
            "huge.laz: Memory ran out" in printed.err and (tmp_path / "in" / verb / "july" / "a.laz").exists()
        )
    assert list(pd.read_csv(tmp_path / "in" / "traits" / "plants.csv")["plant"]) == [
        r"M\xe4rz",
        "july/a",
        "june/a",
    ]
    assert "taken to be metres" in printed.out
