import pytest
import torch
from torch import nn

from plant3d.models.blocks.mlp import PointBatchNorm, point_mlp
from plant3d.models.blocks.neighbourhoods import interpolate_features, neighbour_indices, spread_subset
from plant3d.models.blocks.noise import Noise
from plant3d.models.blocks.set_abstraction import FeaturePropagation, GlobalAbstraction, SetAbstraction
from plant3d.models.blocks.vector_attention import LocalAttention, VectorAttention


@pytest.fixture
def points():
    torch.manual_seed(0)
    return torch.rand(2, 40, 3)


@pytest.fixture
def features(points):
    return torch.randn(*points.shape[:2], 5)


def on_x_axis(*positions):
    return torch.tensor([[[x, 0.0, 0.0] for x in positions]])


def test_batch_norm_matches_the_channels_first_layer(points):
    grouped = points.view(2, 8, 5, 3)
    expected = nn.BatchNorm2d(3)(grouped.movedim(-1, 1)).movedim(1, -1)
    torch.testing.assert_close(PointBatchNorm(3)(grouped), expected)


def test_an_mlp_ends_linear_unless_asked(points):
    assert point_mlp(3, 8, 16, batch_norm=True)(points).min() < 0
    assert point_mlp(3, 8, 16, batch_norm=True, activate_last=True)(points).min() == 0


def test_a_prefix_of_a_spread_subset_is_the_smaller_subset(points):
    assert torch.equal(spread_subset(points, 20)[:, :6], spread_subset(points, 6))


def test_a_ball_query_repeats_the_nearest_point_for_those_outside():
    cloud, centre = on_x_axis(0.9, 0.3, 0.1, 0.6), on_x_axis(0.0)
    assert neighbour_indices(centre, cloud, 3).tolist() == [[[2, 1, 3]]]
    assert neighbour_indices(centre, cloud, 3, radius=0.5).tolist() == [[[2, 1, 2]]]
    assert neighbour_indices(centre, cloud, 10).tolist() == [[[2, 1, 3, 0]]]


def test_interpolation_weights_three_sources_by_inverse_distance():
    sources = on_x_axis(1.0, 2.0, 4.0, 8.0)
    values = torch.tensor([[[7.0], [14.0], [28.0], [1000.0]]])
    result = interpolate_features(on_x_axis(0.0, 2.0), sources, values)
    torch.testing.assert_close(result.flatten(), torch.tensor([(7 + 14 / 2 + 28 / 4) / 1.75, 14.0]))


def test_set_abstraction_sees_relative_positions_only(points, features):
    level = SetAbstraction(5, (8, 16), centres=10, neighbours=6, radius=0.4).eval()
    centres, pooled = level(points, features)
    moved_centres, moved_pooled = level(points + 2, features)
    assert pooled.shape == (2, 10, 16)
    torch.testing.assert_close(moved_centres, centres + 2)
    torch.testing.assert_close(moved_pooled, pooled)


def test_global_abstraction_ignores_order_and_repeats(points, features):
    level = GlobalAbstraction(5, (8, 16)).eval()
    order = torch.randperm(80) % 40
    torch.testing.assert_close(level(points[:, order], features[:, order]), level(points, features))


def test_a_coarse_feature_propagates_to_nearby_points_only():
    level = FeaturePropagation(1, 1, (16,)).eval()
    fine, coarse = on_x_axis(0.5, 9.0), on_x_axis(0.0, 1.0, 2.0, 10.0)
    before = level(fine, torch.ones(1, 2, 1), coarse, torch.zeros(1, 4, 1))
    after = level(fine, torch.ones(1, 2, 1), coarse, torch.tensor([[[0.0], [0.0], [0.0], [9.0]]]))
    assert (before != after).any(dim=-1).tolist() == [[False, True]]


@pytest.mark.parametrize("softmax", [True, False])
def test_vector_attention_matches_a_loop_over_one_points_neighbours(points, softmax):
    layer = VectorAttention(5, 7, width=4, neighbours=6, factor=3, softmax=softmax).eval()
    query, key, value = torch.randn(3, 2, 40, 5)
    guide = torch.randn(2, 40, 4)
    cloud, centre = 1, 11

    weights, values = [], []
    for other in (points[cloud] - points[cloud, centre]).norm(dim=-1).argsort()[:6]:
        relation = layer.encode_position((points[cloud, other] - points[cloud, centre])[None])
        relation = relation + guide[cloud, other] - guide[cloud, centre]
        difference = layer.to_query(query[cloud, centre]) - layer.to_key(key[cloud, other])
        weights.append(layer.to_weights(difference + relation).view(3, 4))
        values.append(layer.to_value(value[cloud, other]) + relation)
    weights = torch.stack(weights).softmax(dim=0) if softmax else torch.stack(weights)
    children = layer.to_result((weights * torch.stack(values)).sum(dim=0))

    result = layer(points, query, key, value, guide)
    torch.testing.assert_close(result[cloud, 3 * centre : 3 * centre + 3], children)


def test_local_attention_follows_the_order_of_its_points(points, features):
    layer = LocalAttention(5, width=4, neighbours=6).eval()
    order = torch.randperm(40)
    torch.testing.assert_close(layer(points[:, order], features[:, order]), layer(points, features)[:, order])


def test_repeatable_noise_is_shared_by_the_batch_and_other_noise_is_not(points):
    shared = Noise(points, repeatable=True).normal(500)
    assert torch.equal(shared[1], Noise(points[:1], repeatable=True).normal(500)[0])
    fresh = Noise(points, repeatable=False).normal(500)
    assert not torch.equal(fresh[0], fresh[1])
    assert [shared.std(), fresh.std()] == pytest.approx([1, 1], abs=0.1)
