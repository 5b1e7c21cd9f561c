import struct

import laspy
import numpy as np
import pyproj
import pytest
from scipy.spatial.distance import pdist

import plant3d
from plant3d import Cloud, InputError
from plant3d.geometry.measurable import measurable_plant
from plant3d.io.crs import reproject

UTM = np.array([447_000.0, 4_652_000.0, 290.0])


@pytest.fixture(scope="module")
def xyz(maize):
    return maize(0.6, 3, 3000).xyz


@pytest.mark.parametrize(
    ("name", "plant", "clump", "more"),
    [
        ("withheld", 0, 1, {}),
        ("classification", 1, 7, {}),
        ("classification", 5, 18, {}),
        ("opacity", 3.0, -5.0, {"scale_0": np.zeros(3100)}),
    ],
)
def test_flagged_points_are_not_measured_and_stay_in_the_output(xyz, name, plant, clump, more):
    above = xyz.max(axis=0) + 0.3 + np.random.default_rng(0).normal(0, 0.02, (100, 3))
    cloud = Cloud(np.vstack([xyz, above]), {name: np.repeat([plant, clump], [3000, 100])} | more)
    found = plant3d.measure(cloud)
    assert found.traits == pytest.approx(plant3d.measure(Cloud(xyz)).traits, nan_ok=True)
    assert np.array_equal(found.cloud.xyz[:3100], cloud.xyz)
    assert (found.cloud.attributes["organ"][3000:3100] == -1).all()
    assert np.array_equal(plant3d.complete(cloud).xyz[:3100], cloud.xyz)


def test_classes_that_number_leaves_are_no_noise(maize):
    plant = maize(0.8)
    assert measurable_plant(Cloud(plant.xyz, {"classification": plant.attributes["organ"]})).measured.all()


@pytest.mark.parametrize(("shift", "zeros", "measured"), [(2, 500, 0), (2, 1, 0), (0, 500, 0), (0, 1, 1)])
def test_returns_at_the_origin_are_invalid_unless_one_is_the_foot(xyz, shift, zeros, measured):
    assert len(measurable_plant(Cloud(np.vstack([xyz + shift, np.zeros((zeros, 3))]))).xyz) == 3000 + measured


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:4326", "EPSG:4978", "EPSG:3035", "EPSG:26975"])
def test_lengths_are_true_metres_in_any_crs_and_places_come_back(xyz, crs, tmp_path):
    stored = reproject(xyz + UTM, "EPSG:32615", crs)
    unit = {"unit": "degree", "z_unit": "m"} if crs == "EPSG:4326" else {}
    plant3d.write(Cloud(stored, crs=crs, **unit), tmp_path / "plant.ply")
    plant = measurable_plant(plant3d.read(tmp_path / "plant.ply"))
    np.testing.assert_allclose(pdist(plant.xyz[:200]), pdist(xyz[:200]), rtol=2e-3, atol=1e-5)
    np.testing.assert_allclose(plant.xyz[:, 2] - plant.xyz[0, 2], xyz[:, 2] - xyz[0, 2], atol=1e-4)
    np.testing.assert_allclose(plant.frame.to_file(plant.xyz), stored, rtol=0, atol=1e-8)
    np.testing.assert_allclose(
        plant.frame.from_crs((xyz + UTM)[:, :2], "EPSG:32615"), plant.xyz[:, :2], atol=2e-3
    )
    np.testing.assert_allclose(
        plant.frame.to_crs(plant.xyz[:, :2], "EPSG:32615"), (xyz + UTM)[:, :2], atol=2e-3, rtol=0
    )


@pytest.mark.parametrize(
    ("keys", "units"),
    [
        ({3072: 26915, 3076: 9001, 4096: 6360, 4099: 9003}, ("m", "us-ft")),
        ({3072: 26915, 4096: 6360}, ("m", "us-ft")),
        ({3072: 26915, 3076: 9002, 4099: 9002}, ("ft", None)),
        ({3072: 2903, 4096: 5703, 4099: 9001}, ("us-ft", "m")),
        ({3072: 32767, 3076: 9003, 4099: 9001}, ("us-ft", "m")),
    ],
)
@pytest.mark.parametrize("suffix", ["laz", "ply"])
def test_the_unit_keys_of_las_are_honoured_and_passed_on(xyz, tmp_path, keys, units, suffix):
    header = laspy.LasHeader(point_format=1, version="1.2")
    header.scales, header.offsets = [1e-4] * 3, UTM
    words = [1, 1, 0, len(keys), *(word for key, value in keys.items() for word in (key, 0, 1, value))]
    header.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", struct.pack(f"<{len(words)}H", *words)))
    las = laspy.LasData(header)
    las.xyz = xyz + UTM
    las.write(tmp_path / "in.las")
    plant3d.write(cloud := plant3d.read(tmp_path / "in.las"), tmp_path / f"out.{suffix}")
    for found in (cloud, plant3d.read(tmp_path / f"out.{suffix}")):
        assert (found.unit, found.z_unit, found.unit_assumed) == (*units, False)
    if keys[3072] == 26915 and units[0] == "ft":
        assert pyproj.CRS(cloud.crs).axis_info[0].unit_name == "foot"


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian"])
def test_a_mesh_is_measured_by_its_faces(tmp_path, encoding):
    corners = np.array([[1, 1, 1], [3, 1, 1], [3, 2, 1], [1, 2, 1], [1, 1, 2]], ">f4")
    polygons = [[0, 1, 2, 3], [0, 3, 4]]  # 2 m² lying, and half a square metre upright
    head = f"ply\nformat {encoding} 1.0\nelement vertex 5\n" + "".join(f"property float {a}\n" for a in "xyz")
    head += "element face 2\nproperty uchar red\nproperty list uchar int vertex_indices\nend_header\n"
    rows = [*corners.tolist(), *([9, len(p), *p] for p in polygons)]
    body = "".join(" ".join(map(str, row)) + "\n" for row in rows).encode()
    if encoding != "ascii":
        body = corners.tobytes() + b"".join(struct.pack(f">BB{len(p)}i", 9, len(p), *p) for p in polygons)
    (tmp_path / "mesh.ply").write_bytes(head.encode() + body)
    mesh = plant3d.read(tmp_path / "mesh.ply")
    points = measurable_plant(mesh).cloud.xyz
    assert len(mesh) == 5 and np.array_equal(points[:5], corners)
    assert np.isclose(points[:, 2], 1).mean() == pytest.approx(0.8, abs=0.01)
    assert points[np.isclose(points[:, 2], 1)].mean(axis=0) == pytest.approx([2, 1.5, 1], abs=0.02)


def test_coordinates_that_are_too_coarse_are_refused(xyz):
    with pytest.raises(InputError, match=r"too coarse.*32-bit"):
        measurable_plant(Cloud((xyz + UTM).astype(np.float32)))
    with pytest.raises(InputError, match=r"steps of 0\.2.*decimals"):
        measurable_plant(Cloud((xyz * 5).round() / 5 + 1))
    assert measurable_plant(Cloud((xyz + UTM).round(2))).measured.all()
    assert measurable_plant(Cloud((xyz + 500).astype(np.float32))).measured.all()
