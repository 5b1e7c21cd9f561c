import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pyproj

from plant3d import Cloud, write
from plant3d.pipelines.info import describe


def test_the_summary_is_plain_json(tmp_path):
    cloud = Cloud([[1, 2, 3]], {"organ": np.uint8([1])}, crs=pyproj.CRS(32649).to_wkt()).with_added(
        [[4, 0, 5]]
    )
    write(cloud, tmp_path / "a.ply")
    assert json.loads(json.dumps(describe(tmp_path / "a.ply"))) == {
        "file": str(tmp_path / "a.ply"),
        "points": 2,
        "dropped": 0,
        "synthetic": 1,
        "min": [1, 0, 3],
        "max": [4, 2, 5],
        "size": [3, 2, 2],
        "unit": "m",
        "z_unit": "m",
        "up": "z",
        "crs": "EPSG:32649",
        "crs_name": "WGS 84 / UTM zone 49N",
        "attributes": ["organ", "synthetic"],
    }


def test_chunks_add_up_even_if_one_is_all_gaps(tmp_path, monkeypatch):
    monkeypatch.setattr("plant3d.io.clouds.text.BLOCK_LINES", 2)
    (tmp_path / "a.xyz").write_text("1 2 3\n9 0 4\nnan 0 0\n0 inf 0\n-1 5 3\n")
    summary = describe(tmp_path / "a.xyz", unit="mm")
    assert (summary["points"], summary["dropped"], summary["unit"], summary["crs"]) == (3, 2, "mm", None)
    assert (summary["min"], summary["max"]) == ([-1, 0, 3], [9, 5, 4])


def test_a_large_laz_is_never_held_whole(tmp_path, monkeypatch):
    cloud = Cloud(np.random.default_rng(0).random((200_000, 3)))
    write(cloud, tmp_path / "a.laz")
    monkeypatch.setattr("plant3d.io.clouds.las.BLOCK_POINTS", 5000)
    tracemalloc.start()
    try:
        assert describe(tmp_path / "a.laz")["points"] == len(cloud)
        assert tracemalloc.get_traced_memory()[1] < cloud.xyz.nbytes / 2
    finally:
        tracemalloc.stop()


def test_only_the_format_in_use_is_imported(tmp_path):
    (tmp_path / "a.xyz").write_text("1 2 3\n")
    script = (
        "import sys; from plant3d.pipelines.info import describe; describe(sys.argv[1]); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.xyz"], text=True).split()
    assert "plant3d.io.clouds.text" in modules
    assert not {"torch", "pandas", "scipy", "laspy", "pyproj", "pye57"} & set(modules)
