import numpy as np
import pyproj
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from plant3d import Cloud, InputError, read, write
from plant3d.errors import DataLossWarning
from plant3d.io import can_write

SUFFIXES = [".las", ".laz", ".ply", ".pcd", ".e57", ".npy", ".xyz", ".csv", ".txt", ".asc"]
TEXT = SUFFIXES[-4:]
UTM = pyproj.CRS(32649).to_wkt()
N = 40


def points(size=1.0, origin=0.0):
    return np.random.default_rng(0).random((N, 3)) * size + origin


def colours():
    levels = np.random.default_rng(1).integers(0, 256, (3, N), np.uint8)
    return dict(zip(("red", "green", "blue"), levels, strict=True))


@pytest.fixture
def round_trip(tmp_path):
    def through(cloud, suffix):
        write(cloud, tmp_path / f"cloud{suffix}", overwrite=True)
        return read(tmp_path / f"cloud{suffix}")

    return through


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".pts", ".LAZ", ".NPY"])
def test_a_utm_plot_keeps_positions_colour_and_crs(round_trip, suffix):
    cloud = Cloud(points(900, [655_200, 9_592_950, 4]), colours(), crs=UTM)
    back = round_trip(cloud, suffix)
    assert np.linalg.norm(back.xyz - cloud.xyz, axis=1).max() < 1e-4
    assert back.crs == UTM
    assert back.attributes.keys() == colours().keys()
    for name, values in colours().items():
        assert_array_equal(back.attributes[name], values, strict=True)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_kind_of_attribute_survives(round_trip, suffix):
    index = np.arange(N)
    attributes = {
        "organ": index.astype(np.uint8),
        "treeID": np.where(index % 2, np.nan, 1.7e308),
        "intensity": np.linspace(-1, 1, N, dtype=np.float32),
        "classification": index * 100,
        "user_data": np.zeros(N, np.uint8),
        "time_ns": index + 2**62,
        "serial": index.astype(np.uint64) + np.uint64(2**63),
        "is_leaf": index % 3 == 0,
        "half": index.astype(np.float16),
        "normal": points().astype(np.float32),
        "covariance": np.arange(N * 4.0).reshape(N, 2, 2),
        "single": index[:, None],
        "Höhe über Grund (cm), as measured on the first visit": index / 3,
        "=1+1": index,
        "x": index + 1,
        "Z": index + 2,
        "rgb": index + 3,
        "Synthetic": index + 4,
        "genotype": np.resize(["B73 × Mo17", "007", "=A1", "", "NA", 'a "b", c', "'-", "1_2"], N),
        "remark": np.resize(["two\nlines", " padded "], N),
    }
    cloud = Cloud(points(), attributes | colours(), unit="cm").with_added(points()[:3])
    back = round_trip(cloud, suffix)
    assert can_write(f"cloud{suffix}")
    assert back.unit == "cm"
    assert back.attributes.keys() == cloud.attributes.keys()
    assert back.attributes["synthetic"].dtype == bool
    for name, values in cloud.attributes.items():
        same_type = suffix not in TEXT and values.dtype.kind != "U"
        assert_array_equal(back.attributes[name], values, err_msg=name, strict=same_type)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_sixteen_bit_colour_keeps_every_bit(round_trip, tmp_path, suffix):
    import laspy

    levels = np.random.default_rng(2).integers(0, 65536, (3, N), np.uint16)
    back = round_trip(Cloud(points(), dict(zip(colours(), levels, strict=True))), suffix)
    assert_array_equal(back.attributes["green"], (levels[1] >> 8).astype(np.uint8), strict=True)
    write(back, tmp_path / "again.las")
    again = laspy.read(tmp_path / "again.las")
    assert_array_equal([again.red, again.green, again.blue], levels)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_single_point(round_trip, suffix):
    back = round_trip(Cloud([[1.5, -2, 3]], {"organ": [4]}), suffix)
    assert_allclose(back.xyz, [[1.5, -2, 3]])
    assert back.attributes["organ"].tolist() == [4]


@pytest.mark.parametrize(
    ("size", "origin", "unit", "tolerance"),
    [(0.05, 0, "m", 1e-7), (0.05, 5e6, "m", 1e-7), (2500, 0, "mm", 1e-4), (3e5, 0, "m", 1e-4)],
)
def test_las_steps_suit_the_cloud(round_trip, size, origin, unit, tolerance):
    cloud = Cloud(points(size, origin), unit=unit)
    assert_allclose(round_trip(cloud, ".laz").xyz, cloud.xyz, rtol=0, atol=tolerance)


def test_las_warns_when_it_must_round(round_trip):
    with pytest.warns(DataLossWarning, match="steps of 0.01"):
        round_trip(Cloud(points(1e7)), ".las")


def test_degrees_keep_their_precision(round_trip):
    cloud = Cloud(points([0.001, 0.001, 30], [112.5, 23.4, 0]), crs="EPSG:4326", unit="degree", z_unit="m")
    back = round_trip(cloud, ".las")
    assert (back.unit, back.z_unit) == ("degree", "m")
    assert_allclose(back.xyz[:, :2], cloud.xyz[:, :2], rtol=0, atol=1e-9)


def test_pts_says_what_it_cannot_hold(round_trip):
    assert not can_write("cloud.pts") and not can_write("cloud.obj")
    cloud = Cloud(points(), {"organ": np.ones(N), "intensity": np.arange(N)} | colours())
    with pytest.warns(DataLossWarning, match="no place for organ"):
        assert list(round_trip(cloud, ".pts").attributes) == ["intensity", "red", "green", "blue"]
    with pytest.raises(InputError, match="synthetic"):
        round_trip(cloud.with_added([[0, 0, 0]]), ".pts")


def test_notes_do_not_outlive_the_file_they_describe(round_trip, tmp_path):
    assert round_trip(Cloud(points(), crs=UTM), ".csv").crs == UTM
    assert round_trip(Cloud(points()), ".csv").crs is None
    assert [path.name for path in tmp_path.iterdir()] == ["cloud.csv"]


def test_a_given_unit_overrides_the_stored_one(tmp_path):
    write(Cloud(points(), unit="mm"), tmp_path / "cloud.ply")
    back = read(tmp_path / "cloud.ply", unit="cm", up="y")
    assert (back.unit, back.up) == ("cm", "y")
    assert_array_equal(back.xyz, points())


@pytest.mark.parametrize("xyz", [np.empty((0, 3)), [[0, 0, np.nan]]])
def test_an_unusable_cloud_is_not_written(tmp_path, xyz):
    with pytest.raises(InputError, match=r"cloud\.laz: the cloud is empty or"):
        write(Cloud(xyz), tmp_path / "cloud.laz")
    assert not list(tmp_path.iterdir())
