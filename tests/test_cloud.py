import numpy as np
import pytest
from numpy.testing import assert_array_equal

from plant3d import Cloud, InputError
from plant3d.cloud import cast_exactly


@pytest.fixture
def cloud():
    attributes = {
        "organ": np.array([1, 2], np.uint8),
        "normal": np.ones((2, 3), np.float32),
        "species": np.array(["maize", "wheat"]),
    }
    return Cloud(np.arange(6.0).reshape(2, 3), attributes, crs="EPSG:32649", unit="mm", up="y", dropped=4)


def test_added_points_follow_the_measured_ones_with_filled_attributes(cloud):
    whole = cloud.with_added([[9, 9, 9]])
    assert_array_equal(whole.xyz, [[0, 1, 2], [3, 4, 5], [9, 9, 9]])
    assert_array_equal(whole.attributes["synthetic"], np.array([False, False, True]), strict=True)
    assert_array_equal(whole.attributes["organ"], np.array([1, 2, 0], np.uint8), strict=True)
    assert np.isnan(whole.attributes["normal"][2]).all()
    assert whole.attributes["species"].tolist() == ["maize", "wheat", ""]
    assert (whole.crs, whole.unit, whole.up, whole.dropped) == ("EPSG:32649", "mm", "y", 4)
    assert "synthetic" not in cloud.attributes


def test_added_points_take_given_attributes(cloud):
    whole = cloud.with_added([[9, 9, 9]], {"organ": [7], "confidence": [0.5], "synthetic": [False]})
    assert_array_equal(whole.attributes["organ"], np.array([1, 2, 7], np.uint8), strict=True)
    assert_array_equal(whole.attributes["confidence"], [np.nan, np.nan, 0.5])
    assert whole.synthetic[2]


def test_a_value_that_does_not_fit_widens_the_attribute(cloud):
    assert cloud.with_added([[9, 9, 9]], {"organ": [-1]}).attributes["organ"].tolist() == [1, 2, -1]


def test_earlier_added_points_stay_synthetic(cloud):
    twice = cloud.with_added([[9, 9, 9]]).with_added(np.empty((0, 3))).with_added([[8, 8, 8]])
    assert twice.synthetic.tolist() == [False, False, True, True]


def test_select_keeps_rows_together(cloud):
    picked = cloud.select(np.array([False, True]))
    assert (picked.xyz.tolist(), picked.attributes["species"].tolist()) == ([[3, 4, 5]], ["wheat"])


def test_shapes_are_checked(cloud):
    with pytest.raises(InputError, match=r"\(N, 3\)"):
        Cloud(np.zeros((3, 5)))
    with pytest.raises(InputError, match="'organ'"):
        cloud.with_added([[9, 9, 9]], {"organ": [1, 2]})


def test_metres_per_unit():
    xyz = np.zeros((1, 3))
    assert Cloud(xyz, unit="mm").metres_per_unit.tolist() == [0.001] * 3
    assert Cloud(xyz, z_unit="ft").metres_per_unit.tolist() == [1, 1, 0.3048]
    with pytest.raises(InputError, match="Reproject"):
        _ = Cloud(xyz, unit="degree").metres_per_unit


@pytest.mark.parametrize(
    ("value", "dtype"), [(2**53 + 1, "f8"), (-1, "u8"), (256, "u1"), (0.1, "f4"), (np.nan, "i4"), ("1", "i4")]
)
def test_cast_exactly_refuses_any_change(value, dtype):
    assert cast_exactly(np.array([value]), dtype) is None
