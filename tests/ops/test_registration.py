import subprocess
import sys

import pytest
import torch

from plant3d import ops
from plant3d.ops import attention, cubic, dispatch, farthest, grids, neighbours, reverse


def cases(device):
    a, b = (torch.rand(2, size, 3, device=device, requires_grad=True) for size in (6, 9))
    lengths = torch.tensor([6, 4], device=device)
    grid = torch.rand(2, 3, 3, 3, device=device, requires_grad=True)
    return {
        "knn": (neighbours._knn, (a, b, lengths, lengths, 2)),
        "mutual_nearest": (neighbours._mutual_nearest, (a, b, lengths, lengths)),
        "farthest_points": (farthest._farthest_points, (a.detach(), lengths, 3)),
        "offset_attention": (
            attention._offset_attention,
            tuple(a.detach().clone().requires_grad_() for _ in "qkv"),
        ),
        "gridding": (grids._gridding, (a, lengths, 4, False)),
        "reverse": (reverse._gridding_reverse, (grid, None)),
        "cubic": (
            cubic._cubic_feature_sampling,
            (a.detach(), torch.rand(2, 2, 2, 2, 3).to(device).requires_grad_()),
        ),
    }


@pytest.mark.parametrize("name", cases("cpu"))
def test_opcheck(device, name):
    op, arguments = cases(device)[name]
    if name in ("gridding", "reverse", "cubic") and not dispatch.use_triton(arguments[0]):
        pytest.skip("plain torch on this path")
    assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


def every_op(points, features):
    grid = ops.gridding(points, 4)
    coarse = ops.gridding_reverse(grid + 0.1)[0]
    centres = ops.gather_points(coarse, ops.farthest_point_sample(points, 5))
    sampled = ops.cubic_feature_sampling(centres, features)
    return (
        ops.offset_attention(sampled, sampled, sampled).square().mean()
        + ops.knn(centres, points, 2)[0].mean()
        + ops.chamfer_distance(coarse, points, squared=False, backend="native")
        + ops.gridding_loss(coarse, points, 4)
        + ops.f_score(coarse, points, 0.3).sum()
    )


def test_every_op_compiles_into_one_graph(device):
    inputs = [torch.rand(shape, device=device, requires_grad=True) for shape in ((2, 20, 3), (2, 2, 4, 4, 4))]
    torch.compiler.reset()
    # Inductor would need a C++ compiler and most of a minute for the CPU.
    compiled = torch.compile(
        every_op, fullgraph=True, backend="inductor" if device == "cuda" else "aot_eager"
    )
    actual, expected = compiled(*inputs), every_op(*inputs)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(torch.autograd.grad(actual, inputs), torch.autograd.grad(expected, inputs))


def test_small_jobs_import_nothing_slow_and_triton_is_optional():
    code = """
import sys, torch
sys.modules["triton"] = None
from plant3d import ops
points = torch.rand(1, 2048, 3)
centres = ops.gather_points(points, ops.farthest_point_sample(points, 192))
ops.knn(centres, points, 32), ops.chamfer_distance(centres, points)
ops.offset_attention(points, points, points)
ops.gridding_reverse(ops.gridding(points, 8))
assert "torch._dynamo" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_compiled_code_needs_no_writable_folder(monkeypatch):
    from numba.core import caching

    from plant3d.ops import lanes

    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert lanes.compiled(lambda number: number + 1)(1) == 2
