import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import plant3d
from plant3d.geometry.field.instance_segmentation import segment_instances
from plant3d.geometry.field.station_alignment import StationAlignment
from plant3d.geometry.field.stem_detection import find_stems
from plant3d.geometry.field.vegetation import find_vegetation
from plant3d.geometry.rows import planted_outline, row_order
from plant3d.geometry.tiles import TiledPoints
from plant3d.simulation.corn_field import ground_height
from plant3d.simulation.surfaces import Part


@pytest.mark.parametrize("ground", [True, False], ids=["on a slope", "ground removed"])
def test_plants_are_found_and_told_from_ground_and_equipment(field, ground):
    true, cloud = field
    cloud = cloud.select(ground | (cloud.attributes["part"] != Part.GROUND))
    vegetation = find_vegetation(cloud.xyz.astype(np.float32))
    stems = find_stems(vegetation)
    distance, nearest = KDTree(true[["x", "y"]]).query(stems.feet[:, :2])
    assert sorted(nearest) == list(range(len(true))) and distance.max() < 0.03
    assert stems.feet[:, 2] == pytest.approx(ground_height(*stems.feet[:, :2].T, 0.12), abs=0.04)
    owner = np.append(segment_instances(vegetation, stems, 1.0), -1)[vegetation.voxel_of]
    plant, own = np.append(nearest + 1, 0)[owner], cloud.attributes["plant"]
    assert (plant == own)[own > 0].mean() > 0.88 and (plant > 0)[own == 0].mean() < 0.002
    assert (vegetation.voxel_of >= 0)[cloud.attributes["part"] == Part.EQUIPMENT].mean() < 0.03


@pytest.mark.parametrize(
    ("shift", "turn"), [((0.06, 0, 0), 0), ((0, 0, 0.1), 0), ((0.3, 0.2, 0), 0), ((0, 0, 0), 25)]
)
def test_a_station_out_of_place_is_named(field, shift, turn):
    cloud = field[1].select(field[1].attributes["plant"] > 0)
    xyz, station = cloud.xyz.copy(), cloud.attributes["station"]
    xyz[station == 2] = Rotation.from_euler("z", turn, degrees=True).apply(xyz[station == 2]) + shift
    agreement = StationAlignment("ABCD")
    agreement.add(xyz, station)
    with pytest.raises(plant3d.InputError, match="A and C do not line up"):
        agreement.check()


def test_wind_and_tiles_of_one_cloud_pass_for_registered(field):
    cloud = field[1].select(field[1].attributes["plant"] > 0)
    xyz, station = cloud.xyz, cloud.attributes["station"]
    swayed = xyz + 0.015 * np.sin(3 * xyz[:, ::-1] + 2.0 * station[:, None])
    for points, parts, compared in ((swayed, station, True), (xyz, (xyz[:, 1] > 0.4).astype(int), False)):
        agreement = StationAlignment("ABCD")
        agreement.add(points, parts)
        agreement.check()
        assert agreement.probes.any() == compared


@pytest.mark.parametrize("turn", [0, 37, 90])
def test_rows_give_the_order_and_the_planted_area(turn):
    rng = np.random.default_rng(0)
    grid = np.array(list(np.ndindex(4, 60)))
    xy = (grid * [0.75, 0.18] + rng.normal(0, 0.01, grid.shape)) @ Rotation.from_euler(
        "z", turn, True
    ).as_matrix()[:2, :2]
    assert planted_outline(xy).area == pytest.approx(240 * 0.75 * 0.18, rel=0.03)
    assert planted_outline(xy[:60]) is None
    assert (np.abs(np.diff(grid[row_order(xy)], axis=0)).sum(axis=1) > 1).sum() == 3


def test_tiles_hold_each_stored_point_once_and_every_point_has_a_slot(tmp_path):
    pieces = np.random.default_rng(0).uniform(-7, 9, (3, 4000, 3)).astype(np.float32)
    pieces[:, 1000:2000] = pieces[:, :1000]
    store = TiledPoints(tmp_path)
    for station, piece in enumerate(pieces):
        store.append(piece, station)
    store.index(0.001)
    tiles = store.tiles(500, longest=10, shortest=1)
    points, stations, slots = map(np.concatenate, zip(*map(store.load, tiles), strict=True))
    assert len(tiles) > 15 and sorted(slots) == list(range(9000))
    for number, piece in enumerate(pieces):
        rows = np.argsort(slots)[store.slots_of(number)]
        assert np.array_equal(points[rows], piece) and (stations[rows] == number).all()
