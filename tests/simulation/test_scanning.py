import numpy as np
import pytest

from plant3d.geometry.plant.normalisation import plant_frame
from plant3d.simulation import Scanner, occlude
from plant3d.simulation.occlusion import LEAST_KEPT
from plant3d.simulation.surfaces import Part, Surface


def board(x, y=(-0.15, 0.15), organ=1):
    return Surface(np.array([[[x, side, z] for side in y] for z in (-0.15, 0.15)], float), Part.LEAF, organ)


def scan(stations, target, neighbours=(), noise=0.0):
    return Scanner(np.array(stations, float), 0.002, noise).scan(target, neighbours, np.random.default_rng(0))


def test_a_neighbour_casts_a_shadow_that_a_second_station_fills():
    blocker = [board(2.8, (0, 0.3))]
    one = scan([[0, 0, 0]], [board(3)], blocker)
    assert (one.xyz[:, 1] > 0.02).mean() < 0.01 and (one.xyz[:, 0] == pytest.approx(3))
    two = scan([[0, 0, 0], [6, 0, 0]], [board(3)], blocker)
    from_behind = two.xyz[two.attributes["station"] == 1]
    assert (from_behind[:, 1] > 0).mean() == pytest.approx(0.5, abs=0.05)


def test_a_plant_hides_its_own_far_side():
    organ = scan([[0, 0, 0]], [board(3), board(3.2, organ=2)]).attributes["organ"]
    assert (organ == 2).mean() < 0.01


def test_density_falls_with_the_square_of_the_range():
    assert len(scan([[0, 0, 0]], [board(2)])) / len(scan([[0, 0, 0]], [board(4)])) == pytest.approx(
        4, rel=0.1
    )


def test_noise_lies_along_the_beam():
    assert scan([[0, 0, 0]], [board(3)], noise=0.004).xyz[:, 0].std() == pytest.approx(0.004, rel=0.1)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("kind", ["holes", "tips", "canopy", "slab"])
def test_each_occlusion_hides_some_and_keeps_some(maize, kind, labelled):
    plant = maize()
    points, organ = plant_frame(plant.xyz).apply(plant.xyz), plant.attributes["organ"]
    for seed in range(4):
        kept = occlude(points, organ if labelled else None, np.random.default_rng(seed), kind)
        assert LEAST_KEPT <= kept.mean() < 1
        if kind == "tips":
            assert kept[organ == 0].all()
