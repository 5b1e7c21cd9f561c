from dataclasses import replace

import laspy
import numpy as np
import pyproj
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from plant3d import Cloud, read, write


def survey(path, point_format=3, version="1.2", epsg=32649, colour_step=256):
    header = laspy.LasHeader(point_format=point_format, version=version)
    header.scales, header.offsets = np.array([0.01, 0.01, 0.002]), np.array([655_000.5, 2_592_000, 0])
    header.add_crs(pyproj.CRS(epsg))
    header.add_extra_dim(laspy.ExtraBytesParams("width", "u2", scales=np.array([0.1]), offsets=np.array([5])))
    header.add_extra_dim(laspy.ExtraBytesParams("direction", "3i1"))
    las = laspy.LasData(header)
    las.X, las.Y, las.Z = np.arange(30).reshape(3, 10) * 37
    las.classification = las.intensity = np.arange(10)
    las.width, las.direction = 5 + np.arange(10) * 0.3, np.arange(30).reshape(10, 3)
    if "red" in header.point_format.dimension_names:
        las.red, las.green, las.blue = np.arange(30).reshape(3, 10) * 8 * colour_step
    las.write(path)
    return las


@pytest.mark.parametrize(
    ("point_format", "version", "step"), [(0, "1.2", 1), (2, "1.2", 1), (3, "1.3", 256), (8, "1.4", 257)]
)
def test_measured_points_return_bit_for_bit(tmp_path, point_format, version, step):
    source = survey(tmp_path / "in.las", point_format, version, colour_step=step)
    cloud = read(tmp_path / "in.las")
    write(cloud.with_added(cloud.xyz[:2] + 0.123, {"width": [5, 5]}), tmp_path / "out.laz")
    out = laspy.read(tmp_path / "out.laz")
    for name in set(source.point_format.dimension_names) - {*"XYZ", "return_number", "number_of_returns"}:
        assert_array_equal(out[name][:10], source[name])
    assert_array_equal(out.xyz[:10], source.xyz)
    assert list(out.synthetic) == [0] * 10 + [1] * 2
    assert (out.header.version, out.header.parse_crs().to_epsg()) == (version, 32649)
    assert_array_equal(out.header.maxs, out.xyz.max(axis=0))


@pytest.mark.parametrize("step", [1, 256, 257])
def test_eight_bit_colour_reads_alike_however_it_was_scaled(tmp_path, step):
    survey(tmp_path / "in.las", colour_step=step)
    attributes = read(tmp_path / "in.las").attributes
    assert_array_equal(attributes["blue"], np.arange(20, 30, dtype=np.uint8) * 8, strict=True)
    assert list(attributes) == ["intensity", "classification", "red", "green", "blue", "width", "direction"]


def test_new_colour_fills_the_sixteen_bit_range(tmp_path):
    write(
        Cloud([[0, 0, 0]], {name: np.uint8([255]) for name in ("red", "green", "blue")}), tmp_path / "a.las"
    )
    assert laspy.read(tmp_path / "a.las").red[0] == 65535


@pytest.mark.parametrize("shift", [0.0033, 1e8])
def test_moved_points_get_a_new_grid(tmp_path, shift):
    survey(tmp_path / "in.las")
    cloud = read(tmp_path / "in.las")
    write(replace(cloud, xyz=cloud.xyz + shift), tmp_path / "out.las")
    assert_allclose(read(tmp_path / "out.las").xyz, cloud.xyz + shift, rtol=0, atol=1e-5)


def test_an_edited_cloud_outgrows_its_source_header(tmp_path):
    survey(tmp_path / "in.las", point_format=0)
    cloud = read(tmp_path / "in.las")
    colour = dict.fromkeys(("red", "green", "blue"), np.arange(10, dtype=np.uint8))
    edited = colour | {"classification": np.arange(10) + 60, "width": np.full(10, 0.123)}
    write(replace(cloud, attributes=edited, crs="EPSG:32650"), tmp_path / "out.las")
    back = read(tmp_path / "out.las")
    assert {k: v.tolist() for k, v in back.attributes.items()} == {k: v.tolist() for k, v in edited.items()}
    header = laspy.read(tmp_path / "out.las").header
    assert (header.point_format.id, header.parse_crs().to_epsg()) == (2, 32650)


@pytest.mark.parametrize(
    ("crs", "units"),
    [
        ("EPSG:2903", ("us-ft", None)),
        ("EPSG:2992", ("ft", None)),
        ("EPSG:2991+6360", ("m", "us-ft")),
        ("EPSG:4326", ("degree", "m")),
    ],
)
def test_the_crs_gives_the_unit_and_positions_stay(tmp_path, crs, units):
    source = survey(tmp_path / "in.las", 6, "1.4", crs)
    cloud = read(tmp_path / "in.las")
    assert (cloud.unit, cloud.z_unit) == units
    assert_array_equal(cloud.xyz, source.xyz)
