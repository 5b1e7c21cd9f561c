"""What must hold for any clouds, tried on seeded random shapes and sizes."""

import pytest
import torch

from plant3d import ops

pytestmark = pytest.mark.parametrize("seed", range(6))


def awkward_clouds(seed, device):
    """Two batches that are stretched, flat, or on a lattice with many ties and repeats."""
    torch.manual_seed(seed)
    batch, stretch = 1 + seed % 3, 10 ** (3 * torch.rand(3) - 2) * torch.tensor([1, 1, seed % 3 > 0])
    clouds = [torch.randn(batch, int(torch.randint(5, 200, ())), 3) for _ in range(2)]
    return [((cloud.round() if seed % 2 else cloud) * stretch).to(device) for cloud in clouds]


def test_neighbours_are_the_nearest(seed, device):
    query, points = awkward_clouds(seed, device)
    distances, indices = ops.knn(query, points, 4)
    every = (query[:, :, None] - points[:, None]).square().sum(dim=-1)
    torch.testing.assert_close(distances, every.sort().values[..., :4])
    torch.testing.assert_close(distances, every.gather(2, indices))


def test_chamfer_distance_ignores_order_and_padding_and_scales_with_the_square(seed, device):
    a, b = awkward_clouds(seed, device)
    distance, lengths = ops.chamfer_distance(a, b), torch.full([len(a)], a.shape[1], device=device)
    torch.testing.assert_close(ops.chamfer_distance(b, a[:, torch.randperm(a.shape[1])]), distance)
    torch.testing.assert_close(ops.chamfer_distance(torch.cat([a, b], 1), b, a_lengths=lengths), distance)
    torch.testing.assert_close(ops.chamfer_distance(2 * a, 2 * b), 4 * distance)
    assert ops.chamfer_distance(a, a) == 0


def test_gridding_keeps_the_number_of_points_and_their_middle(seed, device):
    cloud, scale = 0.7 * awkward_clouds(seed, device)[0].tanh(), 8 + 2 * seed
    along_x = ops.gridding(cloud, scale).sum(dim=(2, 3)) / cloud.shape[1]
    vertices = 2 * torch.arange(scale, device=device) / scale - 1
    torch.testing.assert_close(along_x.sum(dim=1), torch.ones(len(cloud), device=device))
    torch.testing.assert_close(along_x @ vertices, cloud[..., 0].mean(dim=1))
