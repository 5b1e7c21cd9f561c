"""The tree-GAN (Shu et al., 2019) that is ShapeInversion's prior: generator, critic and penalties."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from plant3d.models.blocks.mlp import max_pool, point_mlp
from plant3d.models.blocks.neighbourhoods import neighbour_indices, relative_to, spread_subset
from plant3d.models.completion.sizes import upsampling_factor

LEAK = 0.2
INNER_BRANCHING = (1, 2, 2, 2, 2, 2)
SUPPORT = 10
UNIFORMITY_SEEDS = 100
UNIFORMITY_NEIGHBOURS = 30


class TreeLayer(nn.Module):
    """Gives each of a level's `nodes` its `children`, from its own features and all its ancestors'."""

    def __init__(
        self, level_widths: Sequence[int], out_width: int, nodes: int, children: int, *, activate: bool
    ) -> None:
        super().__init__()
        width = level_widths[-1]
        self.inherit = nn.ModuleList(nn.Linear(level, out_width, bias=False) for level in level_widths)
        self.branching = nn.Parameter(torch.empty(nodes, width, children * width))
        nn.init.xavier_uniform_(self.branching, gain=nn.init.calculate_gain("relu"))
        self.widen = nn.Linear(width, SUPPORT * width, bias=False)
        self.narrow = nn.Linear(SUPPORT * width, out_width, bias=False)
        self.bias = None
        if activate:
            self.bias = nn.Parameter(torch.empty(children, out_width).uniform_(-1, 1) / out_width**0.5)

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        """Every level so far, root first, each (B, its nodes, its width), to (B, children in all, width)."""
        batch, nodes, width = levels[-1].shape
        inherited = torch.stack(
            [
                inherit(level).repeat_interleave(nodes // level.shape[1], dim=1)
                for inherit, level in zip(self.inherit, levels, strict=True)
            ]
        ).sum(dim=0)
        branched = torch.einsum("bni,nio->bno", levels[-1], self.branching).reshape(-1, width)
        branched = nn.functional.leaky_relu(branched, LEAK)
        # Nothing lies between the two maps, so with many nodes it is cheaper to multiply them first.
        if len(branched) > width:
            own = nn.functional.linear(branched, self.narrow.weight @ self.widen.weight)
        else:
            own = self.narrow(self.widen(branched))
        children = inherited[:, :, None] + own.view(batch, nodes, -1, own.shape[-1])
        if self.bias is not None:
            children = nn.functional.leaky_relu(children + self.bias, LEAK)
        return children.flatten(1, 2)


class TreeGenerator(nn.Module):
    """Grows a latent vector into a tree whose last level is a cloud of `points` points."""

    def __init__(self, width: int, points: int) -> None:
        super().__init__()
        self.latent_width = 3 * width // 2
        widths = (self.latent_width, *[4 * width] * 3, *[2 * width] * 3, 3)
        self.layers = nn.ModuleList()
        nodes = 1
        for depth, children in enumerate(INNER_BRANCHING, start=1):
            self.layers.append(TreeLayer(widths[:depth], widths[depth], nodes, children, activate=True))
            nodes *= children
        self.layers.append(TreeLayer(widths[:-1], 3, nodes, upsampling_factor(points, nodes), activate=False))

    def forward(self, latent: Tensor) -> Tensor:
        """(B, latent_width) to (B, points, 3)."""
        levels = [latent[:, None]]
        for layer in self.layers:
            levels.append(layer(levels))
        return levels[-1].to(latent.dtype)


class Critic(nn.Module):
    """A PointNet that scores how real a cloud looks."""

    def __init__(self, width: int) -> None:
        super().__init__()
        mlp = partial(point_mlp, activation=partial(nn.LeakyReLU, LEAK))
        self.encode = mlp(3, width, 2 * width, 4 * width, 4 * width, 8 * width, activate_last=True)
        self.score = mlp(8 * width, 2 * width, width, 1)

    def features(self, clouds: Tensor) -> Tensor:
        """(B, N, 3) to (B, 8 width)."""
        return max_pool(self.encode(clouds))

    def forward(self, clouds: Tensor) -> Tensor:
        """(B, N, 3) to (B,) scores. The published sigmoid is left out: it saturates and stalls learning."""
        return self.score(self.features(clouds))[:, 0].to(clouds.dtype)


def gradient_penalty(critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    """Mean squared excess over 1 of the critic's slope, at random blends of two (B, N, 3) batches.

    The published penalty also punishes slopes below 1. A critic that slopes the wrong way then cannot turn
    round, and drives the generator away from the data.
    """
    blends = torch.lerp(real, fake, torch.rand_like(real[:, :1, :1])).requires_grad_()
    (slopes,) = torch.autograd.grad(critic(blends).sum(), blends, create_graph=True)
    return (slopes.flatten(1).norm(dim=1) - 1).relu().square().mean()


def unevenness(clouds: Tensor) -> Tensor:
    """Variance of the spacing of points between patches, relative to its mean: (B, N, 3) to a scalar."""
    seeds = spread_subset(clouds, min(UNIFORMITY_SEEDS, clouds.shape[1]))
    others = neighbour_indices(seeds, clouds, UNIFORMITY_NEIGHBOURS + 1)[..., 1:]
    spacing = relative_to(seeds, clouds, others).norm(dim=-1).mean(dim=-1)
    return (spacing / spacing.mean(dim=1, keepdim=True).clamp_min(1e-8)).var(dim=1).mean()
