import numpy as np
import pytest

from plant3d.geometry.orchard.crown_segmentation import (
    CanopyHeightModel,
    find_foliage,
    is_tree,
    segment_crowns,
    usual_radius,
)
from plant3d.geometry.orchard.crown_traits import crown_shape
from plant3d.geometry.orchard.dtm import estimate_dtm
from plant3d.simulation.camera import direction, rasterise, unshaded
from plant3d.simulation.orchard.trees import Variety, grow_tree
from plant3d.simulation.surfaces import Part, Surface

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


def test_touching_crowns_of_unlike_sizes_are_told_apart():
    places = [(0, 0, 1.5), (2.7, 0, 1.5), (5.4, 0, 1.5), (7.9, 0, 1.2), (2, 6, 2.0), (8, 6, 0.5)]
    crowns = [ball(*place) for place in places]
    points, owner = np.vstack(crowns), np.repeat(range(len(crowns)), [len(crown) for crown in crowns])
    radius = usual_radius(points, 0.04)
    canopy = CanopyHeightModel.over(points, 0.04, radius)
    found = segment_crowns(canopy, radius)[canopy.cells(points)]
    assert len(np.unique(found)) == len(places)
    assert all(
        np.bincount(found[owner == tree]).max() > 0.8 * len(crown) for tree, crown in enumerate(crowns)
    )


def test_strays_poles_walls_and_roofs_are_no_trees():
    crown = ball(0, 0, 1)
    assert len(find_foliage(np.vstack([crown, [[0, 0, 9]]]), 0.04)) == len(crown) and is_tree(crown, 2.5)
    for flattening in ([0.05, 0.05, 1], [3, 0.02, 1], [3, 3, 0.02]):
        assert not is_tree(crown * flattening, 2.5)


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
