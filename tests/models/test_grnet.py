import copy

import pytest
import torch

from plant3d import InputError, ops
from plant3d.models.completion import grnet_points, grnet_volume
from plant3d.models.completion.grnet import GRNet

TINY = {"width": 2, "grid_scale": 32, "input_points": 128, "coarse_points": 96, "target_points": 384}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def arches(batch=2, size=384):
    """Thin arched strips, and the same without their tips."""
    along = torch.rand(batch, size)
    complete = torch.stack(
        [along - 0.5, 0.05 * torch.randn(batch, size), 0.5 * along - (along - 0.4) ** 2], dim=2
    )
    return ops.gather_points(complete, along.argsort(1)[:, :256:2]), complete


def parameters(**settings):
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in GRNet(**settings).parameters())


def test_published_sizes():
    assert parameters(multiscale=False, attention_modules=0) == 76_707_626
    assert parameters() == 61_073_674
    assert parameters(attention_modules=0) == 61_073_674 - 7_232_512 - 453_376
    assert parameters(grid_scale=128) == parameters()


@pytest.mark.parametrize(
    "settings",
    [
        {"multiscale": False, "attention_modules": 0},
        {"multiscale": False, "attention_modules": 1, "grid_scale": 128},
        {"attention_modules": 4, "fusion_kernel": 1, "grid_scale": 64},
        {"grid_extent": 0.3, "gridding_loss_weight": 0.0, "grid_bias": -3.0},
    ],
)
def test_a_batch_of_one_trains_every_parameter(settings):
    network = GRNet(**TINY | settings)
    partial, complete = arches(1)
    losses = network.losses(partial, complete, step=0)
    losses["loss"].backward()
    gridding = network.gridding_loss_weight * losses.get("gridding", 0)
    assert losses["loss"].item() == pytest.approx(
        (losses["coarse_cd"] + losses["dense_cd"] + gridding).item()
    )
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
    assert network.eval()(partial).shape == (1, 384, 3)


def test_prediction_is_deterministic_and_stable():
    network, partial = GRNet(**TINY, grid_bias=-3.0).eval(), arches()[0]
    first = network(partial)
    torch.manual_seed(1)
    assert torch.equal(network(partial), first)
    torch.testing.assert_close(network(partial[1:]), first[1:])
    moved = (network(partial + 1e-5 * torch.randn_like(partial)) - first).norm(dim=2)
    assert (moved < 1e-3).float().mean() > 0.97


def test_the_sampler_draws_only_occupied_cells_and_input_points():
    sampler, partial = grnet_points.CoarseSampler(8, 50).eval(), torch.rand(1, 20, 3) - 2
    grid = torch.zeros(1, 8, 8, 8)
    empty = sampler(grid, partial)
    assert ops.chamfer_distance(empty, partial) == 0
    grid[0, 4:, 4:, 4:] = torch.rand(4, 4, 4)
    points, mask = ops.gridding_reverse(grid)
    drawn = sampler(grid, partial)
    assert ops.nearest(drawn, torch.cat([points[mask][None], partial], dim=1))[0].max() == 0
    assert 10 < (drawn > -1).all(2).sum() < 45
    grid[0, 0, 0, 0] = 1
    assert (sampler(grid, partial) != drawn).any(2).sum() <= 1
    assert not torch.equal(sampler.train()(grid, partial), sampler(grid, partial))


@pytest.mark.parametrize(("training", "fusion_kernel"), [(True, 3), (False, 1)])
def test_sharing_work_between_equal_voxels_and_points_changes_nothing(monkeypatch, training, fusion_kernel):
    network = (
        GRNet(**TINY, fusion_kernel=fusion_kernel, attention_modules=3, grid_bias=-3.0)
        .double()
        .train(training)
    )
    for layer in network.refiner.modules():
        if isinstance(layer, torch.nn.Linear):
            torch.nn.init.normal_(layer.weight, std=0.05)
    partial, complete = (cloud.double() for cloud in arches())
    partial[0, :40] = torch.rand(40, 3) * 0.9 + torch.tensor(
        [0.6, -1.6, -0.5]
    )  # across two faces of the grid
    results = []
    for share in (0, float("inf")):
        monkeypatch.setattr(grnet_volume, "SPARSE_SHARE", share)
        monkeypatch.setattr(grnet_points, "DISTINCT_SHARE", share)
        torch.manual_seed(0)
        twin = copy.deepcopy(network)
        dense = twin(partial)
        ops.chamfer_distance(dense, complete).backward()
        results.append([dense, *(parameter.grad for parameter in twin.parameters()), *twin.buffers()])
    torch.testing.assert_close(*results, rtol=1e-6, atol=1e-9)


def test_it_overfits_one_batch():
    network = GRNet(**TINY | {"width": 4}, grid_bias=-3.0)
    partial, complete = arches()
    optimizer = network.optimizer(lr=5e-3)
    for step in range(50):
        optimizer.zero_grad()
        losses = network.losses(partial, complete, step)
        losses["loss"].backward()
        optimizer.step()
    assert losses["dense_cd"] < 0.3 * ops.chamfer_distance(partial, complete)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_mixed_precision_keeps_points_and_losses_in_float32(device):
    network = GRNet(**TINY).to(device)
    with torch.autocast(device, torch.bfloat16):
        losses = network.losses(*(cloud.to(device) for cloud in arches()), step=0)
    losses["loss"].backward()
    assert all(loss.dtype == torch.float32 for loss in losses.values())
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize(
    "settings", [{"grid_scale": 48}, {"attention_modules": 5}, {"width": 3}, {"target_points": 100}]
)
def test_impossible_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        GRNet(**TINY | settings)
