import numpy as np
import pytest

import plant3d
from plant3d.geometry.frames import LocalFrame
from plant3d.geometry.plant.checks import check_extent, check_not_lying, check_one_plant


def check_single_plant(xyz):
    check_not_lying(xyz, LocalFrame(np.zeros(3), np.eye(3)))
    check_one_plant(xyz)


def test_upright_plants_of_every_age_pass(maize):
    refused = []
    for seed, age in enumerate(np.linspace(0, 1, 25)):
        try:
            check_single_plant(maize(age, seed).xyz)
        except plant3d.InputError as error:
            refused.append((age, str(error)))
    assert refused == []


@pytest.mark.parametrize(("order", "axis"), [([1, 2, 0], "y"), ([2, 0, 1], "x")])
def test_a_plant_on_its_side_names_the_axis(maize, order, axis):
    with pytest.raises(plant3d.InputError, match=f"--up {axis}"):
        check_single_plant(maize(0.8).xyz[:, order])


@pytest.mark.parametrize(("along", "rows", "age"), [(2, 1, 0.7), (3, 3, 0.7), (8, 2, 0.2), (20, 20, 0.5)])
def test_a_plot_is_refused(maize, along, rows, age):
    plant = maize(age, points=2000).xyz
    plot = np.vstack([plant + np.array([0.35 * i, 0.7 * j, 0]) for i in range(along) for j in range(rows)])
    with pytest.raises(plant3d.InputError, match="not one upright plant"):
        check_single_plant(plot)


def test_flat_ground_is_refused():
    with pytest.raises(plant3d.InputError, match="not one upright plant"):
        check_single_plant(np.random.default_rng(0).random((500, 3)) * [1, 1, 0])


@pytest.mark.parametrize(
    ("xyz", "cause"), [(np.eye(3), "3 measured points"), (np.ones((99, 3)), "one place")]
)
def test_clouds_without_extent_are_refused(xyz, cause):
    with pytest.raises(plant3d.InputError, match=cause):
        check_extent(xyz)


def test_real_scans_pass_and_the_real_plot_does_not(shared_data):
    for path in sorted((shared_data / "maize" / "val").glob("*/*.laz")):
        check_single_plant(plant3d.read(path).xyz)
    with pytest.raises(plant3d.InputError, match="stems"):
        check_single_plant(plant3d.read(shared_data / "maize" / "field" / "plot.laz").xyz)
