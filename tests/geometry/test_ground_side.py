import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from plant3d.geometry.ground_side import up_from_ground
from plant3d.geometry.terrain import fit_terrain


@pytest.fixture(scope="module")
def crop(maize):
    plant = maize(0.6, points=1500).xyz
    return np.vstack([plant + np.array([0.75 * i, 0.3 * j, 0]) for i in range(4) for j in range(8)])


@pytest.fixture(scope="module")
def ground():
    return np.random.default_rng(0).uniform([-1, -1, -0.01], [3, 3, 0.01], (40_000, 3))


@pytest.mark.parametrize("angles", [(0, 0), (180, 0), (90, 0), (-90, 90), (125, 40)])
def test_up_is_away_from_the_ground(crop, ground, angles):
    turn = Rotation.from_euler("xz", angles, degrees=True)
    assert up_from_ground(turn.apply(np.vstack([crop, ground]))) @ turn.apply([0, 0, 1]) > 0.999


def test_a_slope_and_a_cropped_canopy_without_ground_stay_as_they_lie(crop, ground):
    slope = Rotation.from_euler("x", 25, degrees=True).apply(np.vstack([crop, ground]))
    for points in (slope, crop, crop[(crop[:, 1] > 0.5) & (crop[:, 1] < 1.5)], crop[crop[:, 2] > 0.7]):
        assert up_from_ground(points).tolist() == [0, 0, 1]


def test_the_terrain_follows_ridges(crop, ground):
    ridged = ground + np.outer(0.1 + 0.1 * np.cos(ground[:, 0] / 0.75 * 2 * np.pi), [0, 0, 1])
    terrain = fit_terrain(np.vstack([crop + np.array([0, 0, 0.2]), ridged]))
    assert terrain.at(np.array([[0.75, 1], [1.125, 1]])) == pytest.approx([0.2, 0], abs=0.07)
