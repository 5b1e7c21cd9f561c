import numpy as np
import pytest

from plant3d.geometry.orchard.crown_network import crown_maps
from plant3d.geometry.orchard.crown_segmentation import (
    CanopyHeightModel,
    chm_cell,
    find_foliage,
    segment_crowns,
)
from plant3d.geometry.orchard.crown_traits import crown_shape
from plant3d.geometry.orchard.dtm import estimate_dtm
from plant3d.geometry.orchard.planting import row_gaps, trees_per_hectare
from plant3d.simulation.camera import direction, rasterise, unshaded
from plant3d.simulation.orchard.trees import Variety, grow_tree
from plant3d.simulation.surfaces import Part, Surface
from plant3d.training.crown_network import CrownNetwork, SimulatedStands, train

RNG = np.random.default_rng(0)


def ball(x, y, radius, count=4000):
    points = RNG.normal(size=(round(count * radius**2), 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True) * radius + [x, y, radius + 0.5]


def test_the_ground_runs_on_under_crowns_and_past_a_pit():
    def truth(xy):
        return 0.35 * xy[:, 0] + 0.8 * np.sin(xy[:, 1] / 7)

    xy = RNG.uniform(0, 40, (100_000, 2))
    ground = np.column_stack([xy, truth(xy)])[np.hypot(*(xy - 20).T) > 3]  # none is seen under the crown
    crown = ball(20, 20, 3, 1000) + np.array([0, 0, 8])
    terrain = estimate_dtm(np.vstack([ground, crown, [[10, 10, -5]]]), 0.12)
    assert np.abs(terrain.at(xy) - truth(xy)).max() < 0.15


def test_clumps_of_mismatches_under_the_ground_leave_it_level():
    ground = np.column_stack([RNG.uniform(0, 40, (60_000, 2)), RNG.normal(0, 0.02, 60_000)])
    clumps = [RNG.normal([x, y, -2], 0.2, (40, 3)) for x, y in [(10, 10), (13, 10), (30, 5)]]
    assert np.abs(estimate_dtm(np.vstack([ground, *clumps]), 0.16).at(ground)).max() < 0.15


def crowns_of(things, planted=None, width=None):
    """Each thing's points' crowns."""
    ground = np.column_stack([RNG.uniform(-8, 20, (60_000, 2)), np.zeros(60_000)])
    chm = CanopyHeightModel.over(np.vstack([ground, *things]), chm_cell(0.1, width))
    labels = segment_crowns(chm, planted, width).labels
    return [labels[chm.cells(thing)] for thing in things]


def usual(labels):
    values, counts = np.unique(labels, return_counts=True)
    return values[counts.argmax()] if counts.max() > 0.75 * len(labels) else None


def test_touching_crowns_of_unlike_sizes_are_told_apart():
    places = [(0, 0, 1.5), (2.7, 0, 1.5), (5.4, 0, 1.5), (7.9, 0, 1.2), (2, 6, 2.0), (8, 6, 0.5), (12, 12, 4)]
    found = set(map(usual, crowns_of([ball(*place) for place in places])))
    assert len(found - {None, -1}) == len(places)


def test_a_van_a_tank_and_a_stray_point_are_no_trees():
    van = RNG.uniform([6, 0, 1.99], [11, 2, 2], (3000, 3))
    tank = ball(0, 8, 2) * [1, 1, 0] + [0, 0, 3]
    assert [usual(labels) >= 0 for labels in crowns_of([ball(0, 0, 1.5), van, tank])] == [True, False, False]
    assert len(find_foliage(np.vstack([crown := ball(0, 0, 1), [[0, 0, 9]]]), 0.04)) == len(crown)


def test_a_map_parts_what_looks_like_one_crown_and_a_width_joins_what_looks_like_three():
    pair = np.vstack([ball(0, 0, 1.5), ball(1.2, 0, 1.5)])
    parts, planted = (
        [pair[pair[:, 0] < 0.4], pair[pair[:, 0] > 0.8], pair],
        np.array([[0, 0, 1.2], [1.2, 0, 1.2]]),
    )
    assert [len(set(map(usual, crowns_of(parts, seeds)[:2])) - {None, -1}) for seeds in (None, planted)] == [
        1,
        2,
    ]
    limbs = [ball(6 + 1.7 * np.cos(turn), 6 + 1.7 * np.sin(turn), 1.1) for turn in (0, 2.1, 4.2)]
    assert len(set(map(usual, crowns_of(limbs, width=6)))) == 1


def test_the_network_is_the_same_in_numpy_as_in_training_and_its_recipe_runs(tmp_path):
    network, (inputs, _) = CrownNetwork(), SimulatedStands(1)[0]
    expected = network(inputs[None])[0, ..., 0].sigmoid().detach().numpy()
    np.testing.assert_allclose(crown_maps(inputs.numpy(), network.arrays()).crown, expected, atol=1e-4)
    train(tmp_path / "a.npz", 8, "32-true")
    assert np.load(tmp_path / "a.npz").keys() == network.arrays().keys()


@pytest.mark.parametrize("spacing", [(5, 5), (3, 6)])
def test_gaps_and_density_follow_from_the_rows(spacing):
    turn = np.array([[0.8, 0.6], [-0.6, 0.8]])
    xy = (np.array(list(np.ndindex(12, 6))) * spacing + RNG.normal(0, 0.15, (72, 2))) @ turn
    gone = [14, 20, 45]
    gaps = row_gaps(np.delete(xy, gone, axis=0))
    assert len(gaps) == 3 and np.linalg.norm(xy[gone, None] - gaps, axis=2).min(axis=1).max() < 0.7
    assert trees_per_hectare(xy) == pytest.approx(1e4 / np.prod(spacing), rel=0.06)
    assert not len(row_gaps(xy)) and not len(row_gaps(RNG.uniform(0, 60, (150, 2))))


def test_a_balls_outline_volume_and_cover():
    points = ball(3, 4, 2)
    shape = crown_shape(points)
    assert [shape.outline.area, shape.volume_m3] == pytest.approx([4 * np.pi, 32 / 3 * np.pi], rel=0.01)
    assert shape.cover(points, 0.15) > 0.99
    assert shape.cover(points[np.hypot(*(points[:, :2] - [3, 4]).T) > 1], 0.15) == pytest.approx(
        0.77, abs=0.04
    )


def test_a_simulated_trees_leaf_area_is_that_of_its_triangles():
    tree = grow_tree(Variety.random(RNG), RNG)
    corners = tree.triangles[: tree.leaf_triangles].reshape(-1, 6, 3)[:, [0, 2, 5, 1]].reshape(-1, 2, 2, 3)
    assert sum(Surface(leaf, Part.LEAF).area() for leaf in corners) == pytest.approx(
        tree.leaf_area_m2, rel=1e-3
    )


def test_the_nearest_triangle_is_seen_and_casts_its_shadow():
    far = np.array([[[0, 0, 5], [40, 0, 5], [0, 40, 5]]])
    depth, seen = rasterise(np.vstack([far / 2, far]), 40, 40)
    assert [(seen == 0).sum(), (seen == 1).sum()] == pytest.approx([200, 600], abs=21) and depth[1, 1] == 2.5
    lit = unshaded(np.array([[-4, 1, 0], [38, 1, 0], [1, 1, 6.0]]), far, direction(0, np.pi / 4), 0.2)
    assert list(lit) == [False, True, True]
