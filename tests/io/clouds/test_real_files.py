"""Files that other programs wrote, checked against those formats' own libraries where they can read them."""

import laspy
import numpy as np
import pye57
import pypcd4
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from plant3d import read, write


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("formats/autzen-bmx-cc.txt", 103),
        ("formats/autzen.pts", 10),
        ("formats/simple_text.ply", 3),
        ("formats/text_extradim.ply", 1),
        ("formats/platonic_shelf.ply", 50),
        ("trees/four_trees.ply", 190_154),
    ],
)
def test_point_counts(shared_data, name, count):
    assert len(read(shared_data / name)) == count


@pytest.mark.parametrize(
    ("one", "other"),
    [("utm17_1.txt", "utm17_space.pcd"), ("platonic_shelf.ply", "platonic_shelf_big_endian.ply")],
)
def test_one_cloud_in_two_encodings(shared_data, one, other):
    assert_array_equal(read(shared_data / "formats" / one).xyz, read(shared_data / "formats" / other).xyz)


def test_las_files_return_bit_for_bit(shared_data, tmp_path):
    paths = [*shared_data.glob("formats/*.la[sz]"), *shared_data.glob("trees/*.la[sz]")]
    assert paths
    for path in paths:
        cloud, source = read(path), laspy.read(path)
        assert_array_equal(cloud.xyz, source.xyz)
        write(cloud.with_added(cloud.xyz[:1]), tmp_path / "out.las", overwrite=True)
        out = laspy.read(tmp_path / "out.las")
        if 0 in source.return_number or 0 in source.number_of_returns:  # which the format does not allow
            source.return_number, source.number_of_returns = (
                out.return_number[:-1],
                out.number_of_returns[:-1],
            )
        assert out.points.array[:-1].tobytes() == source.points.array.tobytes(), path.name
        assert out.header.parse_crs() == source.header.parse_crs(), path.name


@pytest.mark.parametrize(("name", "field"), [("milk_color.pcd", "rgba"), ("colored_cloud.pcd", "rgb")])
def test_pcd_agrees_with_pypcd4(shared_data, name, field):
    path = shared_data / "formats" / name
    cloud, other = read(path), pypcd4.PointCloud.from_path(path)
    assert_array_equal(cloud.xyz, other.numpy(("x", "y", "z")))
    assert_array_equal(cloud.attributes["red"], other.pc_data[field] >> 16 & 255)


@pytest.mark.parametrize("name", ["A_B.e57", "tinyCartesianFloatRgb.e57", "tiny_spherical.e57"])
def test_e57_agrees_with_pye57(shared_data, name):
    path = shared_data / "formats" / name
    with pye57.E57(str(path)) as file:
        scans = [file.read_scan(i, colors=True, ignore_missing_fields=True) for i in range(file.scan_count)]
    other = {field: np.concatenate([scan[field] for scan in scans]) for field in scans[0]}
    cloud = read(path)
    assert_allclose(cloud.xyz.T, [other[f"cartesian{axis}"] for axis in "XYZ"])
    assert_array_equal(cloud.attributes.get("green"), other.get("colorGreen"))
