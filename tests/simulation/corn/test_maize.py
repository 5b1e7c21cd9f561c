from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import plant3d
from plant3d.simulation import grow_maize, sample_surfaces, shoot_traits
from plant3d.simulation.grass import Blade, Curve, Shoot
from plant3d.simulation.surfaces import Part

FLAT = Blade(Curve(0.5, 0.6, np.radians(30), np.radians(40)), 0.08, 0.5, 0.25, taper=2, fold=0, roll=1e-6)


def one_leaf(blade):
    return Shoot(Curve(0, 1.0, 0, 0), (0.01, 0.01), (blade,))


def test_a_flat_leaf_has_the_area_of_its_outline():
    plant, (leaf,) = shoot_traits(one_leaf(FLAT))
    outline = 0.25 * (1 - 0.5 / 3) + 0.75 * (2 / 3)
    assert leaf["area_m2"] == pytest.approx(0.6 * 0.08 * outline, rel=0.01)
    assert (leaf["angle_deg"], leaf["azimuth_deg"], leaf["base_height_m"]) == pytest.approx((40, 30, 0.5))
    assert (plant["height_m"], plant["leaf_count"]) == pytest.approx((1.0, 1))


def test_curling_and_twisting_keep_the_stated_length_and_width():
    midrib = replace(FLAT.midrib, droop=2.0, sweep=0.5, wobble=(0.1, -0.1))
    vertices = replace(FLAT, midrib=midrib, fold=0.5, curl=0.8, twist=2.0).vertices()
    assert np.linalg.norm(np.diff(vertices[:, 4], axis=0), axis=1).sum() == pytest.approx(0.6)
    assert np.linalg.norm(np.diff(vertices, axis=1), axis=2).sum(axis=1).max() == pytest.approx(0.08)


def test_a_leaf_points_where_its_traits_say():
    midrib = one_leaf(FLAT).surfaces()[1].vertices[:, 4]
    x, y, z = midrib[-1] - midrib[0]
    assert np.degrees([np.arctan2(y, x), np.arctan2(np.hypot(x, y), z)]) == pytest.approx([30, 40])


def test_points_fall_on_each_leaf_in_proportion_to_its_area():
    rng = np.random.default_rng(0)
    shoot = grow_maize(rng, 0.6)
    counts = np.bincount(sample_surfaces(shoot.surfaces(), 200_000, rng).attributes["organ"])[1:]
    areas = np.array([leaf["area_m2"] for leaf in shoot_traits(shoot)[1]])
    np.testing.assert_allclose(counts / counts.sum(), areas / areas.sum(), rtol=0.06)


@pytest.mark.parametrize(
    ("age", "heights", "leaves", "parts"),
    [
        (0, (0.08, 0.3), (3, 5), {Part.STEM, Part.LEAF}),
        (1, (1.5, 2.8), (9, 14), {Part.STEM, Part.LEAF, Part.EAR, Part.TASSEL}),
    ],
)
def test_seedlings_and_silking_plants_have_their_size_and_organs(age, heights, leaves, parts):
    shoots = [grow_maize(np.random.default_rng(seed), age) for seed in range(9)]
    traits = pd.DataFrame([shoot_traits(shoot)[0] for shoot in shoots]).median()
    assert heights[0] < traits["height_m"] < heights[1] and leaves[0] <= traits["leaf_count"] <= leaves[1]
    assert all({surface.part for surface in shoot.surfaces()} == parts for shoot in shoots)


def test_a_data_set_agrees_with_its_tables(corn_folder):
    plants, leaves = pd.read_csv(corn_folder / "plants.csv"), pd.read_csv(corn_folder / "leaves.csv")
    assert set(plants["source"]) == set(leaves["source"]) == {"simulated"}
    np.testing.assert_allclose(leaves.groupby("plant")["area_m2"].sum(), plants["leaf_area_m2"], rtol=1e-4)
    for row in plants.itertuples():
        cloud = plant3d.read(corn_folder / row.split / "complete" / f"{row.plant}.laz")
        assert cloud.attributes["organ"].max() == row.leaf_count
        assert cloud.xyz[:, 2].max() == pytest.approx(row.height_m, rel=0.02)
