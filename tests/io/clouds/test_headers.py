"""What a file's header says is checked on reading, and follows the format on writing."""

import struct

import laspy
import numpy as np
import pye57
import pytest

from plant3d import Cloud, InputError, read, write
from plant3d.geometry.measurable import is_measured

XYZ = np.random.default_rng(0).random((60_000, 3)) + 1


def save_las(path, point_format=6, scale=1e-4, xyz=XYZ, offsets=(0, 0, 0), **fields):
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.scales, header.offsets = np.full(3, scale), np.array(offsets, float)
    las = laspy.LasData(header)
    las.xyz = xyz
    for name, values in fields.items():
        las[name] = values
    las.write(path)
    return path


@pytest.mark.parametrize("count", [0, 30_000, 55_000])
@pytest.mark.parametrize(("suffix", "point_format"), [("las", 6), ("laz", 6), ("laz", 1)])
def test_a_las_header_that_understates_its_points_is_refused(tmp_path, suffix, point_format, count):
    path = save_las(tmp_path / f"a.{suffix}", point_format)
    assert len(read(path)) == len(XYZ)
    struct.pack_into("<Q", raw := bytearray(path.read_bytes()), 247, count)
    path.write_bytes(raw)
    with pytest.raises(InputError, match="holds more"):
        read(path)


def test_a_regular_grid_that_compresses_to_nothing_is_not_taken_for_a_surplus(tmp_path):
    for count in range(1000, 1040):
        assert (
            len(read(save_las(tmp_path / "a.laz", 0, xyz=np.outer(np.arange(count), [0.01, 0, 0])))) == count
        )


@pytest.mark.parametrize("suffix", ["ply", "pcd", "npy"])
def test_other_headers_that_understate_are_refused(tmp_path, suffix):
    write(Cloud(XYZ[:900]), path := tmp_path / f"a.{suffix}")
    raw = path.read_bytes()
    path.write_bytes(raw[:250].replace(b"900", b"450") + raw[250:])
    with pytest.raises(InputError, match="promises 450 points, but it holds more"):
        read(path)


def save_station(path, rotation):
    with pye57.E57(str(path), mode="w") as file:
        points = np.vstack([XYZ[:100], np.zeros((20, 3))]).T.copy()
        columns = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), points, strict=True))
        file.write_scan_raw(columns, rotation=np.array(rotation, float), translation=np.array([5.0, 0, 0]))
    return path


def test_a_pose_must_be_a_rotation_and_does_not_hide_invalid_returns(tmp_path):
    assert is_measured(read(save_station(tmp_path / "good.e57", [1, 0, 0, 0]))).sum() == 100
    with pytest.raises(InputError, match="no rotation"):
        read(save_station(tmp_path / "bad.e57", [0, 0, 0, 0]))


@pytest.mark.parametrize("crs", [None, "EPSG:32615"])
def test_what_is_written_follows_las_1_4(tmp_path, crs):
    write(Cloud(XYZ[:50], crs=crs), tmp_path / "a.laz")
    las = laspy.read(tmp_path / "a.laz")
    assert set(las.return_number) == set(las.number_of_returns) == {1} and las.header.global_encoding.wkt
    assert las.header.number_of_points_by_return[0] == 50
    assert [r.string[:7] for r in las.header.vlrs.get("WktCoordinateSystemVlr")] == ["PROJCS["] * bool(crs)


@pytest.mark.parametrize("shift", [0, 4_652_000])
def test_added_points_keep_their_places_in_a_coarse_file(tmp_path, shift):
    cloud = read(save_las(tmp_path / "in.las", scale=0.01, xyz=XYZ[:500] + shift))
    write(whole := cloud.with_added(XYZ[500:600] + shift), tmp_path / "out.las")
    back = read(tmp_path / "out.las")
    np.testing.assert_allclose(back.xyz[:500], cloud.xyz, rtol=0, atol=1e-9 * bool(shift))
    np.testing.assert_allclose(back.xyz, whole.xyz, rtol=0, atol=5e-5)


def test_a_cloud_that_another_program_flagged_wholly_synthetic_is_a_measurement(tmp_path):
    theirs = read(save_las(tmp_path / "theirs.laz", synthetic=np.ones(len(XYZ), "u1")))
    assert not theirs.synthetic.any() and theirs.attributes["input_synthetic"].all()
    assert read(save_las(tmp_path / "some.laz", synthetic=np.arange(len(XYZ)) > 0)).synthetic[1:].all()
    write(Cloud(XYZ, {"synthetic": np.ones(len(XYZ), bool)}), tmp_path / "ours.laz")
    assert read(tmp_path / "ours.laz").synthetic.all()
