from itertools import product

import pytest
import torch

from plant3d import ops

LENGTHS = [9, 4, 0]
CORNERS = list(product((0, 1), repeat=3))


def cloud(size=9):
    """Points inside, in the last partial cell of, and beyond a grid, in memory that is not contiguous."""
    points = (torch.rand(3, 3, size) * 2.4 - 1.2).mT
    points[0, 0] = torch.tensor([0.9, -1.1, 0.1])
    return points


def edge_points():
    far = [[1e30, 0, 0], [0, -3e9, 0], [0, 0, float("inf")], [float("nan"), 0, 0]]
    return torch.tensor([[[-1, -1, -1], [0.5, 0.5, 0.5], [1, 0, 0], [0.75, 0, 0], [0.1, -0.3, 0.2], *far]])


def gridding_loop(points, scale, lengths, average=False):
    """Eqs. 1 and 2."""
    grid = points.new_zeros(len(points), scale, scale, scale)
    for sample, vertex in product(range(len(points)), product(range(scale), repeat=3)):
        gaps = (torch.tensor(vertex) - scale / 2 - points[sample, : lengths[sample]] * scale / 2).abs()
        weights = [(1 - gap).prod() for gap in gaps if (gap < 1).all()]
        if weights:
            grid[sample, *vertex] = sum(weights) / (len(weights) if average else 1)
    return grid


def reverse_loop(grid):
    """Eq. 3."""
    side, points = grid.shape[1], []
    for sample, cell in product(grid, product(range(side - 1), repeat=3)):
        vertices = torch.tensor(cell) + torch.tensor(CORNERS)
        weights = torch.stack([sample[*vertex] for vertex in vertices])
        positions = (vertices.to(grid.dtype) - side / 2) / (side / 2)
        points.append(weights @ positions / weights.sum() if weights.sum() > 0 else grid.new_zeros(3))
    return torch.stack(points).view(len(grid), -1, 3)


def cubic_loop(points, features):
    """Eq. 4."""
    side, rows = features.shape[2], []
    for sample, point, corner in product(range(len(points)), range(points.shape[1]), CORNERS):
        vertex = ((points[sample, point].double() + 1) * side / 2).floor() + torch.tensor(corner)
        on_grid = ((vertex >= 0) & (vertex < side)).all()
        rows.append(features[sample, :, *vertex.long()] if on_grid else features.new_zeros(features.shape[1]))
    return torch.stack(rows).view(*points.shape[:2], -1)


def sparse_grid(side):
    grid = torch.rand(2, side, side, side) * (torch.rand(2, side, side, side) < 0.4)
    grid[0, :2, :2, :2] = 0
    return grid.transpose(1, 3)


@pytest.mark.parametrize(("scale", "average"), [(4, False), (4, True), (5, False)])
def test_gridding_follows_the_equations(agree, scale, average):
    agree(
        lambda points: ops.gridding(points, scale, torch.tensor(LENGTHS), average),
        lambda points: gridding_loop(points, scale, LENGTHS, average),
        cloud(),
    )


@pytest.mark.parametrize("average", [False, True])
def test_gridding_drops_only_what_falls_off_the_grid(device, average):
    points = edge_points().to(device).requires_grad_()
    grid = ops.gridding(points, 4, average=average)
    torch.testing.assert_close(grid.cpu(), gridding_loop(edge_points(), 4, [9], average))
    grid.square().sum().backward()
    assert points.grad.isfinite().all()
    assert not points.grad[0, 5:].any()


def test_gridding_keeps_points_whose_coordinates_add_to_zero(device):
    points = torch.tensor([[[0, 0, 0], [0.25, -0.25, 0]]], device=device, dtype=torch.float16)
    grid = ops.gridding(points.repeat(2, 70, 1), 8)
    assert grid.dtype == torch.float32
    assert grid.sum((1, 2, 3)).tolist() == [140, 140]


def test_gridding_loss_follows_the_equation(agree):
    lengths, target_lengths = [5, 9, 2], [12, 7, 12]

    def loop(predicted, target):
        ratio = (torch.tensor(target_lengths).double() / torch.tensor(lengths)).view(3, 1, 1, 1)
        return (
            (gridding_loop(predicted, 4, lengths) * ratio - gridding_loop(target, 4, target_lengths))
            .abs()
            .mean()
        )

    agree(
        lambda a, b: ops.gridding_loss(a, b, 4, torch.tensor(lengths), torch.tensor(target_lengths)),
        loop,
        cloud(),
        cloud(12),
    )


def test_gridding_loss_ignores_density(device):
    points = cloud(50).to(device)
    assert 0 <= ops.gridding_loss(points, points.repeat(1, 4, 1), 16) < 1e-7
    assert ops.gridding_loss(points, points + 0.1, 16) > 1e-3


@pytest.mark.parametrize("side", [4, 5])
def test_reverse_follows_the_equation(agree, side):
    agree(lambda grid: ops.gridding_reverse(grid)[0], reverse_loop, sparse_grid(side))


def test_reverse_of_chosen_cells(agree, device):
    cells = torch.tensor([[0, 26, 13, 13], [5, 1, 20, 7]])
    agree(
        lambda grid: ops.gridding_reverse(grid, cells.to(device))[0],
        lambda grid: ops.gather_points(reverse_loop(grid), cells),
        sparse_grid(4),
    )


def test_reverse_masks_empty_and_impossible_cells(device):
    grid = torch.zeros(1, 4, 4, 4, device=device)
    grid[0, 3, 3, 3], grid[0, 0, 0, 0] = 2, 1e-7
    points, mask = ops.gridding_reverse(grid.bfloat16())
    assert mask[0].nonzero().tolist() == [[26]]
    assert points[0, 26].tolist() == [0.5, 0.5, 0.5]
    assert torch.equal(mask, ops.occupied_cells(grid))
    _, mask = ops.gridding_reverse(grid + 1, torch.tensor([[-1, 26, 27, 2**32 + 3]], device=device))
    assert mask.tolist() == [[False, True, False, False]]


@pytest.mark.parametrize(
    ("channels", "side", "layout"),
    [(3, 4, torch.contiguous_format), (8, 5, torch.channels_last_3d), (130, 2, torch.contiguous_format)],
)
def test_cubic_sampling_follows_the_equation(agree, device, channels, side, layout):
    points = torch.cat([cloud(), edge_points().expand(3, -1, -1)], dim=1)
    agree(
        lambda features: ops.cubic_feature_sampling(points.to(device), features),
        lambda features: cubic_loop(points, features),
        torch.randn(3, channels, side, side, side).contiguous(memory_format=layout),
    )


def test_cubic_sampling_adds_half_precision_gradients_in_float32(device):
    features = torch.ones(1, 2, 2, 2, 2, device=device, dtype=torch.float16, requires_grad=True)
    sampled = ops.cubic_feature_sampling(torch.full((1, 2100, 3), -0.5, device=device), features)
    sampled.sum().backward()
    assert sampled.dtype == torch.float16
    assert (features.grad == 2100).all()  # float16 stops counting at 2048


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.gridding(torch.zeros(5, 3), 8), "batch, points, 3"),
        (lambda: ops.gridding(torch.zeros(1, 5, 3), 1), "between 2 and 1024"),
        (lambda: ops.gridding(torch.zeros(1, 5, 3), 8, torch.tensor([1, 2])), "one a cloud"),
        (lambda: ops.gridding_reverse(torch.zeros(1, 4, 4, 5)), "side, side, side"),
        (lambda: ops.gridding_reverse(torch.zeros(1, 4, 4, 4), torch.zeros(1, 2)), "integers"),
        (lambda: ops.cubic_feature_sampling(torch.zeros(2, 5, 3), torch.zeros(1, 2, 4, 4, 4)), "batch of 2"),
    ],
)
def test_wrong_shapes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
