import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial import KDTree

import plant3d
from plant3d.cli import main
from plant3d.pipelines import reconstruct, wheat
from plant3d.simulation import grow_maize, sample_surfaces
from plant3d.simulation.wheat.silhouettes import TurntableRig

SURFACES = grow_maize(np.random.default_rng(1), 0.3).surfaces()
TRUE = sample_surfaces(SURFACES, 8000, np.random.default_rng(0)).xyz
HEIGHT = TRUE[:, 2].max()


def saved(folder, rig, angles, name="{angle:03}.png", paint=lambda mask: mask):
    folder.mkdir(parents=True)
    masks, pixel_m = rig.masks(SURFACES, angles, 400)
    for number, (angle, mask) in enumerate(zip(angles, masks, strict=True)):
        Image.fromarray(paint(mask)).save(folder / name.format(angle=angle, number=number + 1))
    return 1000 * pixel_m


def assert_is_the_plant(path):
    xyz = plant3d.read(path).xyz
    for one, other in ((xyz, TRUE), (TRUE, xyz)):
        assert np.quantile(KDTree(other).query(one)[0], 0.9) < 0.03 * HEIGHT


@pytest.mark.parametrize(
    ("rig", "views"),
    [(TurntableRig(2, 0.5, 0.03, (0.04, -0.03), 0.12, -1), 6), (TurntableRig(5), 36)],
    ids=["close, from above and clockwise", "far and level"],
)
def test_masks_in_order_give_the_plant_with_no_calibration(tmp_path, rig, views):
    scale = saved(tmp_path / "pot3", rig, np.arange(views) * 360 // views, "IMG_{number}.png")
    assert (
        main(["reconstruct", str(tmp_path / "pot3"), f"--mm-per-pixel={scale}", f"--out={tmp_path}/out"]) == 0
    )
    row = pd.read_csv(tmp_path / "out/plants.csv").iloc[0]
    assert (
        row["height_m"] == pytest.approx(HEIGHT, rel=0.04) and row["views"] == views and pd.isna(row["flags"])
    )
    assert_is_the_plant(tmp_path / "out/clouds/pot3.laz")


def test_a_view_at_a_wrong_angle_is_left_out_and_flagged(tmp_path):
    scale = saved(tmp_path / "a", TurntableRig(), angles := range(0, 360, 36), paint=np.invert)
    rows = [(f"{angle:03}.png", "A", angle + 50 * (angle == 144), scale, "B73") for angle in angles]
    columns = ["image", "plant", "angle_deg", "mm_per_pixel", "genotype"]
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "m.csv", index=False)
    row = reconstruct(tmp_path / "a", tmp_path / "out", manifest=tmp_path / "m.csv").plants.iloc[0]
    assert row[["genotype", "views", "flags"]].tolist() == ["B73", 9, "views_disagree"]
    assert_is_the_plant(tmp_path / "out/clouds/A.laz")


def test_wheat_carves_photos_that_have_angles_and_the_cloud_can_be_measured(tmp_path):
    def paint(mask):
        return np.where(mask[..., None], np.uint8([50, 110, 35]), np.uint8([225, 222, 215]))

    scale = saved(tmp_path / "pot1", TurntableRig(), range(0, 360, 30), paint=paint)
    results = wheat(tmp_path / "pot1", tmp_path / "out", mm_per_pixel=scale)
    assert set(results.photos["cloud"]) == {"pot1.laz"} and results.plants["views"][0] == 12
    assert_is_the_plant(tmp_path / "out/clouds/pot1.laz")
    measured = plant3d.measure(plant3d.read(tmp_path / "out/clouds/pot1.laz")).traits
    assert (
        measured["height_m"] == pytest.approx(HEIGHT, rel=0.05)
        and abs(measured["leaf_count"] - len(SURFACES) + 1) <= 1
    )


def test_too_few_views_are_named_and_stop_no_other_plant(tmp_path):
    saved(tmp_path / "in/pot1", TurntableRig(), [0, 90])
    saved(tmp_path / "in/pot2", TurntableRig(), [0, 90, 180, 270])
    results = reconstruct(tmp_path / "in", tmp_path / "out")
    assert "pot1: fewer than 3" in results.failures[0] and list(results.plants["flags"]) == ["few_views"]
    assert np.isnan(results.plants["height_m"][0])
