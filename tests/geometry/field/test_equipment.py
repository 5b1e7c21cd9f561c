import numpy as np
import pytest

from plant3d.geometry.field.equipment import find_equipment
from plant3d.geometry.sampling import voxel_downsample


@pytest.mark.parametrize(("slope", "is_tripod"), [(0.18, False), (0.4, True)])
def test_two_stems_that_lean_together_are_not_taken_for_a_tripod(slope, is_tripod):
    rng = np.random.default_rng(0)
    heights, around = rng.uniform(0, 1.3, 8000), rng.uniform(0, 2 * np.pi, 8000)
    bearings = np.exp(2j * np.pi / 3 * rng.integers(2, size=8000))
    places = slope * (1.3 - heights) * bearings + 0.016 * np.exp(1j * around)
    points = np.column_stack([places.real, places.imag, heights])
    points = points[voxel_downsample(points, 0.02)]
    assert find_equipment(points, points[:, 2]).mean() == is_tripod
