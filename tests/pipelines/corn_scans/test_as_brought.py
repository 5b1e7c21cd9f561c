"""One plant as people really bring it: turned, shuffled, dusty, staked, or no plant at all."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import plant3d
from plant3d.cli import main
from plant3d.geometry.plant.normalisation import plant_frame
from plant3d.pipelines.corn_scans.flags import leaf_flags
from plant3d.simulation.occlusion import occlude


def tube(count, start, end, radius):
    rng, along = np.random.default_rng(count), np.subtract(end, start)
    across = np.cross(along, rng.normal(size=(count, 3)))
    return start + rng.random((count, 1)) * along + radius * across / np.linalg.norm(across, axis=1)[:, None]


@pytest.fixture(scope="module")
def plant(maize):
    return maize(0.4, 3).xyz


@pytest.fixture(scope="module")
def clean(plant):
    return plant3d.measure(plant3d.Cloud(plant))


def assert_alike(found, clean):
    assert found["height_m"] == pytest.approx(clean.traits["height_m"], rel=0.04)
    assert found["leaf_area_m2"] == pytest.approx(clean.traits["leaf_area_m2"], rel=0.08)
    assert abs(found["leaf_count"] - clean.traits["leaf_count"]) <= 1


def test_the_order_of_the_rows_changes_nothing(plant, clean):
    order = np.random.default_rng(0).permutation(len(plant))
    found = plant3d.measure(plant3d.Cloud(plant[order]))
    assert found.traits == pytest.approx(clean.traits, rel=1e-4, abs=1e-4, nan_ok=True) and not clean.flags
    organs = [made.cloud.attributes["organ"][: len(plant)] for made in (found, clean)]
    assert (organs[0] == organs[1][order]).mean() > 0.999


@pytest.mark.parametrize(
    ("up", "turn"),
    [
        ("-z", np.diag([1, -1, -1])),
        ("y", np.eye(3)[:, [1, 2, 0]]),
        ("-x", [[0, 1, 0], [0, 0, -1], [-1, 0, 0]]),
    ],
)
def test_the_way_up_is_found_and_said_or_can_be_named(plant, clean, tmp_path, capsys, up, turn):
    plant3d.write(plant3d.Cloud(plant @ turn), tmp_path / "a.ply")
    for out, flags in {"found": [], "named": ["--up", up]}.items():
        assert main(["traits", str(tmp_path / "a.ply"), "--out", str(tmp_path / out), *flags]) == 0
        assert (f"Took {up} as up for a." in capsys.readouterr().out) == (not flags)
        assert_alike(pd.read_csv(tmp_path / out / "plants.csv").iloc[0], clean)


def test_a_plant_along_no_axis_is_flagged_and_placed_in_three_coordinates(plant, clean):
    turn = Rotation.from_euler("xz", [125, 45], degrees=True)
    found = plant3d.measure(plant3d.Cloud(turn.apply(plant) + 5))
    assert_alike(found.traits, clean)
    assert found.flags == ("up_from_plant",)
    assert [found.traits[axis] for axis in "xyz"] == pytest.approx([5, 5, 5], abs=0.05)


def test_a_crs_has_its_own_way_up(plant):
    with pytest.raises(plant3d.InputError, match="--up y"):
        plant3d.measure(plant3d.Cloud(plant[:, [1, 2, 0]] + [5e5, 4e6, 0], crs="EPSG:32615"))


@pytest.mark.parametrize("kind", ["dust", "clump", "slope", "stake", "short stake"])
def test_what_is_no_part_of_the_plant_is_set_aside(plant, clean, kind):
    rng, top = np.random.default_rng(0), plant[:, 2].max()
    ground = rng.uniform(-0.6, 0.6, (9000, 2))
    dirt = {
        "dust": rng.uniform(plant.min(0) - 0.2, plant.max(0) + 0.2, (len(plant) // 20, 3)),
        "clump": rng.normal([0.1, 0, top + 0.3], 0.02, (300, 3)),
        "slope": np.column_stack([ground, 0.2 * ground[:, 0] + rng.normal(0, 0.002, 9000)]),
        "stake": tube(1500, [0.05, 0.03, 0], [0.06, 0.02, top + 0.3], 0.005),
        "short stake": tube(700, [0.05, 0.05, 0], [0.07, 0.05, 0.6 * top], 0.004),
    }[kind]
    found = plant3d.measure(plant3d.Cloud(np.vstack([dirt, plant])))
    assert_alike(found.traits, clean)
    assert (found.cloud.attributes["organ"][: len(dirt)] == -1).mean() > 0.9


def test_a_half_hidden_plants_interval_holds_its_whole_area(maize):
    errors, held = [], []
    for seed in range(18):  # single plants scatter by a tenth
        cloud = maize(0.5, seed, 12_000)
        seen = occlude(plant_frame(cloud.xyz).apply(cloud.xyz), None, np.random.default_rng(seed), "canopy")
        whole, part = (plant3d.measure(plant3d.Cloud(xyz)).traits for xyz in (cloud.xyz, cloud.xyz[seen]))
        errors.append(part["leaf_area_m2"] / whole["leaf_area_m2"] - 1)
        held.append(part["leaf_area_m2_low"] < whole["leaf_area_m2"] < part["leaf_area_m2_high"])
    assert abs(np.mean(errors)) < 0.08 and sum(held) >= 14


def test_a_pole_and_a_row_are_no_plant(plant):
    with pytest.raises(plant3d.InputError, match="does not look like corn"):
        plant3d.measure(plant3d.Cloud(tube(5000, [0, 0, 0], [0, 0, 1.5], 0.02)))
    for count in (2, 3, 8):
        with pytest.raises(plant3d.InputError, match="not one upright plant"):
            plant3d.measure(
                plant3d.Cloud(np.vstack([plant + np.array([0.3 * i, 0, 0]) for i in range(count)]))
            )


def test_a_leafs_blanks_are_explained(clean):
    leaf = clean.leaves[2]
    assert leaf_flags(leaf) == ()
    assert leaf_flags(leaf | {"angle_deg": np.nan}) == ("base_unclear",)
    assert leaf_flags(leaf | {"length_m": np.nan, "synthetic_share": 0.7}) == ("mostly_hidden", "untraced")


def test_real_leaf_area_does_not_depend_on_completion_or_the_pot(shared_data):
    for path in sorted((shared_data / "measured" / "plants").iterdir()):
        whole, bare = (plant3d.measure(plant3d.read(path), complete).traits for complete in (True, False))
        assert bare["leaf_area_m2"] == pytest.approx(whole["measured_leaf_area_m2"], rel=0.05)
    potted, bare = (
        plant3d.measure(plant3d.read(shared_data / "measured" / "pot" / f"{name}.laz")).traits
        for name in ("potted", "bare")
    )
    assert potted["leaf_area_m2"] == pytest.approx(bare["leaf_area_m2"], rel=0.12)
