import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from plant3d.geometry.plant.normalisation import paper_frame, plant_frame
from plant3d.geometry.sampling import spread_sample, voxel_downsample

UTM = np.array([441_000.0, 2_592_974.0, 80.0])


@pytest.mark.parametrize("make_frame", [plant_frame, paper_frame])
def test_round_trip_at_a_utm_northing(maize, make_frame):
    xyz = maize().xyz + UTM
    frame = make_frame(xyz)
    assert np.abs(frame.invert(frame.apply(xyz)) - xyz).max() < 1e-6
    assert np.linalg.det(frame.rotation) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(5))
def test_frame_follows_a_plant_that_is_moved_scaled_and_turned(maize, seed):
    xyz = maize(seed / 4, seed).xyz
    moved = Rotation.from_euler("z", 1.0 + seed).apply(xyz) * 1000 + UTM
    np.testing.assert_allclose(plant_frame(moved).apply(moved), plant_frame(xyz).apply(xyz), atol=1e-4)


@pytest.mark.parametrize("age", [0.5, 0.75, 1.0])
def test_a_leaning_stem_becomes_the_z_axis(maize, age):
    plant = maize(age, 3)
    xyz = Rotation.from_euler("x", 18, degrees=True).apply(plant.xyz)
    points = plant_frame(xyz).apply(xyz)
    stem = points[plant.attributes["part"] == 0]
    assert np.median(np.hypot(stem[:, 0], stem[:, 1])) < 0.025
    assert np.ptp(points, axis=0).max() == pytest.approx(1, abs=0.1)
    assert points[:, 0].std() > points[:, 1].std()


def test_a_stray_point_does_not_change_the_scale(maize):
    xyz = maize().xyz[:3000]
    with_stray = np.vstack([xyz, [0, 0, 40]])
    assert plant_frame(with_stray).scale == pytest.approx(plant_frame(xyz).scale, rel=0.02)


def test_paper_frame_is_equation_9(maize):
    points = paper_frame(maize().xyz).apply(maize().xyz)
    np.testing.assert_allclose(points.mean(axis=0), 0, atol=1e-5)
    np.testing.assert_allclose(np.ptp(points, axis=0), 1, atol=1e-5)


def test_spread_sample_keeps_sparse_parts_and_repeats_only_when_it_must():
    rng = np.random.default_rng(0)
    xyz = np.vstack([rng.random((5000, 3)) * 0.009, np.arange(1, 51)[:, None] * np.ones(3)])
    chosen = spread_sample(xyz, 100, 0.01, rng)
    assert len(set(chosen)) == 100 and set(range(5000, 5050)) <= set(chosen)
    assert np.bincount(spread_sample(xyz[:10], 30, 0.01, rng)).tolist() == [3] * 10


def test_first_in_voxel_tells_negative_cells_from_positive():
    xyz = np.array([[0.4, 0, 0], [-0.4, 0, 0], [0.6, 0, 0], [0, -0.4, 0]])
    assert voxel_downsample(xyz, 1).tolist() == [True, True, False, True]


@pytest.mark.parametrize("seed", range(20))
def test_any_cloud_of_any_size_returns_from_its_frame(seed):
    rng = np.random.default_rng(seed)
    size = 10 ** rng.uniform(-2, 4)
    blob = rng.normal(size=(rng.integers(50, 3000), 3)) * size * 10 ** rng.uniform(-2, 0, 3)
    xyz = Rotation.random(rng=rng).apply(blob) + rng.normal(size=3) * UTM
    frame = plant_frame(xyz)
    assert np.abs(frame.invert(frame.apply(xyz)) - xyz).max() < 1e-6 * size + 1e-8
