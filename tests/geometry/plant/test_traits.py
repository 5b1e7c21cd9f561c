import numpy as np
import pandas as pd
import pytest

import plant3d
from plant3d.geometry.plant.normalisation import Frame, plant_frame
from plant3d.geometry.plant.pots import find_pot
from plant3d.geometry.plant.surface_area import measure_sheets
from plant3d.geometry.plant.traits import measure_traits
from plant3d.geometry.plant.units import check_height
from plant3d.simulation import grow_maize, sample_surfaces, shoot_traits


@pytest.mark.parametrize(
    ("count", "noise"), [(1500, 0), (6000, 0), (60_000, 0), (6000, 0.002), (60_000, 0.003)]
)
@pytest.mark.parametrize("radius", [10, 0.03], ids=["flat", "rolled"])
def test_a_ribbons_area_depends_little_on_density_noise_or_curl(count, noise, radius):
    rng = np.random.default_rng(0)
    along, across = rng.uniform(0, 1.5, count), rng.uniform(-0.04, 0.04, count) / radius
    ribbon = np.column_stack([along, radius * np.sin(across), radius * (1 - np.cos(across))])
    area = measure_sheets(ribbon + rng.normal(0, noise, ribbon.shape), np.ones(count, int)).area.sum()
    assert area == pytest.approx(1.5 * 0.08, rel=0.15)


def test_touching_sheets_count_twice_and_a_hole_not_at_all():
    rng = np.random.default_rng(0)
    square = rng.uniform(0, 0.3, (8000, 3)) * [1, 1, 0]
    one = measure_sheets(square, np.ones(8000, int)).area.sum()
    assert measure_sheets(square, np.arange(8000) % 2).area.sum() == pytest.approx(2 * one, rel=0.05)
    holed = square[np.hypot(*(square[:, :2] - 0.15).T) > 0.1]
    assert measure_sheets(holed, np.ones(len(holed), int)).area.sum() == pytest.approx(
        one - np.pi * 0.01, rel=0.06
    )


def test_a_straight_leaf_on_a_half_seen_stem():
    rng = np.random.default_rng(0)
    turn, height = rng.uniform(0, np.pi, 3000), rng.uniform(0, 1, 3000)
    stem = np.column_stack([0.012 * np.cos(turn), 0.012 * np.sin(turn), height])
    along = np.array([0, -np.sin(np.radians(40)), np.cos(np.radians(40))])
    leaf = (
        [0, -0.012, 0.3]
        + rng.uniform(0, 0.6, (5000, 1)) * along
        + rng.uniform(-0.035, 0.035, (5000, 1)) * [1, 0, 0]
    )
    xyz, organ = np.vstack([stem, leaf, [[0.3, 0.3, 1.4]]]), np.repeat([0, 1, 0], [3000, 5000, 1])
    frame = Frame(np.array([0, 0, 0.5]), np.eye(3), np.ones(3))
    plant, (found,), *_ = measure_traits(xyz, organ, xyz[:, 1] < -0.012 + 0.45 * along[1], frame)
    assert (plant["height_m"], plant["stem_diameter_m"]) == pytest.approx((1, 0.024), rel=0.02)
    expected = {"length_m": 0.6, "width_m": 0.07, "area_m2": 0.042, "angle_deg": 40, "azimuth_deg": 270}
    assert found == pytest.approx(
        expected | {"leaf": 1, "base_height_m": 0.3, "synthetic_share": 0.25}, rel=0.1
    )


def test_traits_of_truly_labelled_plants_follow_the_simulator():
    found, true = [], []
    for age in (0.1, 0.4, 0.7, 1.0):
        rng = np.random.default_rng(5)
        shoot = grow_maize(rng, age)
        cloud = sample_surfaces(shoot.surfaces(), 12_000, rng)
        found += measure_traits(
            cloud.xyz, cloud.attributes["organ"], cloud.synthetic, plant_frame(cloud.xyz)
        )[1]
        true += shoot_traits(shoot)[1]
    found, true = pd.DataFrame(found), pd.DataFrame(true)
    explained = 1 - ((found - true) ** 2).mean() / true.var()
    assert explained[["length_m", "width_m", "area_m2", "angle_deg", "base_height_m"]].min() > 0.9


@pytest.mark.parametrize("table", [False, True])
@pytest.mark.parametrize("sides", [1, 0.55, 0.48], ids=["all round", "one side", "under half"])
def test_a_pot_is_set_aside_and_the_plant_stands_on_its_soil(maize, table, sides):
    rng, plant = np.random.default_rng(0), maize(0.35, 2).xyz
    turn, depth = rng.uniform(0, 2 * np.pi * sides, 9000), rng.uniform(-0.2, 0.03, 9000)
    wall = np.column_stack([(0.12 + 0.1 * depth) * np.cos(turn), (0.12 + 0.1 * depth) * np.sin(turn), depth])
    soil = rng.uniform(-0.12, 0.12, (3000, 3)) * [1, 1, 0.02]
    floor = rng.uniform(-0.4, 0.4, (6000 * table, 3)) * [1, 1, 0] - [0, 0, 0.2]
    others = np.vstack([wall, soil[np.hypot(*soil[:, :2].T) < 0.12], floor])
    pot, level = find_pot(np.vstack([plant, others]))
    assert pot[len(plant) :].mean() > 0.98 and pot[: len(plant)].mean() < 0.02  # soil at the stem may stay
    assert level == pytest.approx(0, abs=0.01)


def test_no_pot_is_seen_under_bare_plants(maize):
    assert not [age for age in np.linspace(0, 1, 12) if find_pot(maize(age, round(99 * age)).xyz)[0].any()]


def test_no_pot_is_seen_under_real_plants(shared_data):
    paths = sorted(shared_data.glob("maize/[tv][ra]*/*/*.laz"))
    assert not [path.name for path in paths if find_pot(plant3d.read(path).xyz)[0].any()]


@pytest.mark.parametrize(
    ("height", "unit", "fix"),
    [
        (1500, "m", "Pass --unit mm"),
        (150, "m", "Pass --unit cm"),
        (0.0015, "mm", "Pass --unit m,"),
        (1e6, "m", "Scale"),
    ],
)
def test_an_impossible_height_names_the_unit_that_fits(height, unit, fix):
    with pytest.raises(plant3d.InputError, match=fix):
        check_height(height, unit, "it would be")


@pytest.mark.parametrize("half_depth", [0.008, 0.015])
def test_a_shell_counts_on_one_face(half_depth):
    rng = np.random.default_rng(0)
    shell = rng.uniform([0, -0.05, 0], [1.5, 0.05, 0], (20_000, 3))
    shell[:, 2] = rng.choice([-half_depth, half_depth], 20_000)
    assert measure_sheets(shell, np.ones(20_000, int)).area.sum() == pytest.approx(0.15, rel=0.2)


def test_area_does_not_leap_as_a_sheet_thickens_into_a_shell():
    rng, areas = np.random.default_rng(0), []
    shell, faces = rng.uniform([0, -0.05, 0], [1.5, 0.05, 0], (20_000, 3)), rng.choice([-1, 1], 20_000)
    for half_depth in np.arange(0.005, 0.0085, 0.0001):
        shell[:, 2] = half_depth * faces
        areas.append(measure_sheets(shell, np.ones(20_000, int)).area.sum())
    assert np.abs(np.diff(np.log(areas))).max() < 0.15, np.round(areas, 3).tolist()
