import multiprocessing

import pytest
import torch

from plant3d import ops
from plant3d.ops import dispatch, neighbours

NAN, INF = float("nan"), float("inf")


def knn_loop(query, points, k, query_lengths, lengths):
    distances = query.new_zeros(*query.shape[:2], k)
    indices = torch.zeros(distances.shape, dtype=torch.int64)
    for sample in range(len(query)):
        for row in range(query_lengths[sample]):
            squares = (points[sample, : lengths[sample]] - query[sample, row]).square().sum(1)
            order = [index for _, index in sorted((square, i) for i, square in enumerate(squares.tolist()))][
                :k
            ]
            distances[sample, row], indices[sample, row] = squares[order], torch.tensor(order)
    return distances, indices


def farthest_loop(points, count):
    chosen = [0]
    while len(chosen) < count:
        gaps = (points[:, None] - points[chosen]).square().sum(2).amin(1).tolist()
        chosen.append(gaps.index(max(gaps)))
    return chosen


def lattice(*shape):
    """Whole-number coordinates: many duplicates and ties, and no rounding."""
    return torch.randint(-4, 5, (*shape, 3)).float()


CLOUDS = {
    "ties": lambda: (lattice(2, 70), lattice(2, 150)),
    "far": lambda: (lattice(2, 70) + 500, lattice(2, 150)),
    "collapsed": lambda: (lattice(2, 70), torch.ones(2, 150, 3)),
    "outliers": lambda: (lattice(2, 70), torch.cat([lattice(2, 148), torch.full((2, 2, 3), 1e18)], dim=1)),
    "flat": lambda: (lattice(2, 70), lattice(2, 150) * torch.tensor([1, 0, 0])),
}


@pytest.mark.parametrize("k", [1, 5])
def test_knn_values_and_gradients_on_ragged_batches(agree, k):
    query_lengths, lengths = [40, 7, 0], [50, 5, 33]
    agree(
        lambda query, points: ops.knn(query, points, k, torch.tensor(query_lengths), torch.tensor(lengths))[
            0
        ],
        lambda query, points: knn_loop(query, points, k, query_lengths, lengths)[0],
        torch.rand(3, 3, 40).mT,
        torch.rand(3, 100, 3)[:, ::2],
    )


@pytest.mark.parametrize(("kind", "k"), [*((kind, 1) for kind in CLOUDS), ("ties", 6), ("collapsed", 3)])
def test_search_is_exact_and_ties_go_to_the_lowest_index(device, monkeypatch, kind, k):
    monkeypatch.setattr(neighbours, "_PAIRS_BEFORE_SORTING", 0)
    if dispatch.use_triton(torch.ones(1, device=device)):
        monkeypatch.setattr("plant3d.ops.neighbours_triton.GROUP", 4)
    query, points = CLOUDS[kind]()
    lengths = [70, 41], [150, 97]
    distances, indices = ops.knn(query.to(device), points.to(device), k, *map(torch.tensor, lengths))
    expected = knn_loop(query, points, k, *lengths)
    assert torch.equal(distances.cpu(), expected[0])
    assert torch.equal(indices.cpu(), expected[1])


def test_every_path_rounds_alike(device):
    query, points = torch.randn(1, 64, 3) + 100, torch.randn(1, 300, 3) + 100
    found = *ops.nearest(query.to(device), points.to(device)), ops.farthest_point_sample(points.to(device), 9)
    with ops.torch_path():
        expected = *ops.nearest(query, points), ops.farthest_point_sample(points, 9)
    assert all(torch.equal(actual.cpu(), wanted) for actual, wanted in zip(found, expected, strict=True))


def test_more_neighbours_than_the_kernel_holds(device):
    query, points = lattice(1, 5), lattice(1, 80)
    _, indices = ops.knn(query.to(device), points.to(device), 80)
    assert torch.equal(indices.cpu(), knn_loop(query, points, 80, [5], [80])[1])


@pytest.mark.parametrize("pairs_before_sorting", [0, 10**9])
def test_missing_neighbours_and_non_finite_points(device, monkeypatch, pairs_before_sorting):
    monkeypatch.setattr(neighbours, "_PAIRS_BEFORE_SORTING", pairs_before_sorting)
    query = (
        torch.tensor([[[0, 0, 0], [NAN, 0, 0], [0, INF, 0]]], device=device).repeat(2, 1, 1).requires_grad_()
    )
    points = torch.tensor([[[NAN, 0, 0], [0, INF, 0], [0, 0, 2], [0, 0, 1]]], device=device).repeat(2, 1, 1)
    distances, indices = ops.knn(query, points, 3, lengths=torch.tensor([99, 0]))
    assert distances[0].tolist() == [[1, 4, INF], [INF] * 3, [INF] * 3]
    assert indices[0].tolist() == [[3, 2, 0], [0] * 3, [0] * 3]
    assert distances[1].isinf().all()
    distances.sum().backward()
    assert query.grad[0].tolist() == [[0, 0, -6], [0, 0, 0], [0, 0, 0]]


def test_float64_keeps_map_coordinates(device):
    offsets = torch.rand(1, 40, 3, dtype=torch.float64, device=device) * 0.01
    points = offsets + torch.tensor([5e5, 2.6e6, 0], device=device)
    distances, indices = ops.nearest(points.flip(1), points)
    assert distances.dtype == torch.float64
    assert indices[0].tolist() == list(range(39, -1, -1))


def test_distances_stay_float32_under_autocast(device):
    query, points = torch.rand(2, 1, 20, 3, device=device).half()
    with torch.autocast(device):
        distances, _ = ops.nearest(query, points)
    assert distances.dtype == torch.float32
    assert torch.equal(distances, ops.nearest(query.float(), points.float())[0])


def test_a_tree_too_deep_for_midpoints():
    points = torch.zeros(1, 400, 3, dtype=torch.float64)
    points[0, :, 0] = 0.45 ** torch.arange(400.0, dtype=torch.float64)
    assert ops.nearest(points, points)[1][0].tolist() == list(range(400))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_threads_work_before_and_after_a_fork(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    points = torch.rand(3, 20_000, 3)
    expected = torch.arange(20_000).expand(3, -1)
    assert torch.equal(ops.nearest(points, points)[1], expected)
    loader = torch.utils.data.DataLoader(
        [points],
        collate_fn=lambda batch: ops.nearest(batch[0], batch[0])[1],
        num_workers=1,
        multiprocessing_context="fork",
        timeout=60,
    )
    assert torch.equal(next(iter(loader)), expected)


@pytest.mark.parametrize("size", [1, 37, 4200])
def test_farthest_points_follow_the_definition(device, size):
    points = lattice(2, size) if size < 100 else torch.rand(2, 3, size).mT
    lengths = [size, min(size, 5)]
    chosen = ops.farthest_point_sample(points.to(device), 8, torch.tensor(lengths))
    assert chosen.tolist() == [farthest_loop(points[i, : lengths[i]], 8) for i in range(2)]


def test_farthest_points_avoid_non_finite_ones(device):
    points = torch.tensor([[[0, 0, 0], [INF, 0, 0], [1, 0, 0], [0, NAN, 0], [3, 0, 0]]], device=device)
    assert ops.farthest_point_sample(points, 4).tolist() == [[0, 4, 2, 0]]
    assert ops.farthest_point_sample(points * NAN, 3).tolist() == [[0, 0, 0]]


def test_gather_points_keeps_the_shape_of_its_indices():
    values, indices = torch.rand(2, 6, 4), torch.randint(6, (2, 3, 5))
    assert torch.equal(
        ops.gather_points(values, indices), torch.stack([values[i][indices[i]] for i in range(2)])
    )
    assert torch.equal(ops.gather_points(values, torch.tensor([1, 5])), values[[0, 1], [1, 5]])


def test_no_queries_give_empty_results(device):
    points = torch.rand(2, 5, 3, device=device)
    assert ops.knn(points[:, :0], points, 2)[0].shape == (2, 0, 2)
    assert ops.farthest_point_sample(points, 0).shape == (2, 0)
    with pytest.raises(ValueError, match="between 1 and the number of points, 5"):
        ops.knn(points, points, 6)


@pytest.mark.gpu
@pytest.mark.parametrize("shift", [0, 3])
def test_a_full_batch_on_the_last_gpu_equals_the_cpu(shift):
    a, b = torch.rand(32, 16384, 3) + shift, torch.rand(32, 20000, 3)
    gpu = torch.device("cuda", torch.cuda.device_count() - 1)
    for actual, wanted in zip(
        ops.mutual_nearest(a.to(gpu), b.to(gpu)), ops.mutual_nearest(a, b), strict=True
    ):
        assert torch.equal(actual[0].cpu(), wanted[0])
        assert torch.equal(actual[1].cpu(), wanted[1])
