import sys

import numpy as np
import pye57
import pytest
from numpy.testing import assert_allclose

from plant3d import Cloud, InputError, read, write


def test_scans_are_placed_by_their_poses(tmp_path):
    scan = {"cartesianX": np.array([1.0, 2]), "cartesianY": np.zeros(2), "cartesianZ": np.zeros(2)}
    quarter_turn = np.array([1, 0, 0, 1]) / np.sqrt(2)
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(scan | {"cartesianInvalidState": np.int8([0, 2]), "intensity": np.ones(2)})
        file.write_scan_raw(scan, rotation=quarter_turn, translation=np.array([655_200.25, 2_592_950.5, 4]))
    cloud = read(tmp_path / "a.e57")
    expected = [[1, 0, 0], [655_200.25, 2_592_951.5, 4], [655_200.25, 2_592_952.5, 4]]
    assert_allclose(cloud.xyz, expected, rtol=0, atol=1e-9)
    assert (cloud.dropped, cloud.attributes["scan"].tolist()) == (1, [0, 1, 1])
    assert_allclose(cloud.attributes["intensity"], [1, np.nan, np.nan])


def test_output_opens_in_pye57(tmp_path):
    attributes = {"red": [10], "green": [20], "blue": [30], "intensity": [0.5], "organ": [3]}
    write(Cloud([[1, 2_592_950.123456, 3]], attributes), tmp_path / "a.e57")
    with pye57.E57(str(tmp_path / "a.e57")) as file:
        scan = file.read_scan(0, intensity=True, colors=True, ignore_missing_fields=True)
    assert [scan[name][0] for name in ("cartesianY", "colorGreen", "intensity")] == [
        2_592_950.123456,
        20,
        0.5,
    ]


def test_without_pye57_an_e57_is_refused_with_the_cause(tmp_path, monkeypatch):
    write(Cloud([[1, 2, 3]]), tmp_path / "a.e57")
    monkeypatch.delitem(sys.modules, "plant3d.io.clouds.e57")
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(InputError, match="needs pye57"):
        read(tmp_path / "a.e57")
