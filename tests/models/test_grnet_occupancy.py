import pytest
import torch
from torch.nn import functional

from plant3d import ops
from plant3d.models.completion.grnet import GRNet
from plant3d.models.completion.grnet_occupancy import cell_weights, occupancy, occupancy_loss
from plant3d.models.completion.grnet_points import CoarseSampler
from plant3d.models.completion.grnet_volume import UpsamplingConv

AIDED = {"width": 2, "grid_scale": 32, "input_points": 256, "coarse_points": 128, "target_points": 512}
AIDED |= {"occupancy_threshold": 3.5, "grid_bias": -6.0, "optimizer": "muon"}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def sheet(count, low=-0.5, high=0.5):
    """(1, count, 3) on a level strip."""
    return torch.rand(1, count, 3) * torch.tensor([high - low, 0.3, 0]) + torch.tensor([low, 0, 0.01])


def test_occupancy_does_not_depend_on_the_number_of_points():
    points = sheet(500)
    assert torch.allclose(
        *(occupancy(ops.gridding(p, 32)) for p in (points, points.repeat(1, 3, 1))), atol=1e-5
    )


def test_the_loss_fills_missing_vertices_and_ignores_measured_ones():
    measured, logits = occupancy(ops.gridding(sheet(999, high=0), 32)), torch.full((1, 32, 32, 32), -6.0)
    occupancy_loss(logits.requires_grad_(), measured, sheet(2000)).backward()
    assert (logits.grad[0, 18:23, 17:20, 16] < 0).all() and (logits.grad[0, :, :, :10] > 0).all()
    assert not logits.grad[measured > 0.5].any()


def test_cells_are_drawn_where_surface_is_predicted_and_not_measured():
    measured, whole = (occupancy(ops.gridding(p, 32)) for p in (sheet(999, high=0), sheet(2000)))
    weights = cell_weights(whole, measured, 2.5).view(31, 31, 31)
    assert weights[18:23, 17:20, 16].min() > 1 and not weights[:15].any() and not weights[..., :14].any()


def test_the_sampler_follows_its_weights():
    sampler, weights = CoarseSampler(32, 512), torch.zeros(1, 31, 31, 31)
    weights[:, :15], weights[:, 16:] = 100, 300
    points = sampler(torch.ones(1, 32, 32, 32), sheet(8), weights.flatten(1))
    assert (points[..., 0] > 0).float().mean() == pytest.approx(0.75, abs=0.06)


def test_a_guess_is_not_split():
    network, partial = GRNet(**AIDED).eval(), sheet(256)
    network.volume.register_forward_hook(
        lambda _, __, out: (torch.full_like(out[0], -3), out[1])
    )  # a faint haze
    coarse, dense = network.stages(partial)
    split = (dense.view(128, 4, 3) != coarse[0, :, None]).flatten(1).any(1)
    guessed = (coarse[0, :, 2] - 0.01).abs() > 0.2
    assert guessed.any() and split.any() and not split[guessed].any()


def test_the_point_layers_join_after_the_grids_share():
    network = GRNet(**AIDED, grid_only_share=0.8)
    for share, joined in (0.5, False), (0.9, True):
        network.spent_share = share
        assert ("dense_cd" in network.losses(sheet(256), sheet(512), 0)) == joined


def test_the_one_channel_upsampling_is_a_transposed_convolution():
    layer, volume = UpsamplingConv(3, 1), torch.randn(2, 3, 5, 5, 5)
    assert torch.allclose(
        layer(volume), functional.conv_transpose3d(volume, layer.weight, None, 2, 1), atol=1e-5
    )
