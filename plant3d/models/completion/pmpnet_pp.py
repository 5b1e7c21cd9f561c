"""PMP-Net++: completion by point moving paths (Wen et al., 2022)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from plant3d.models.blocks.mlp import PointBatchNorm, append_global, point_mlp
from plant3d.models.blocks.noise import Noise
from plant3d.models.blocks.set_abstraction import FeaturePropagation, GlobalAbstraction, SetAbstraction
from plant3d.models.blocks.vector_attention import LocalAttention
from plant3d.models.completion.base import CompletionNetwork
from plant3d.models.completion.sizes import level_sizes, upsampling_factor
from plant3d.ops import chamfer_distance

REACHES = (1.0, 0.1, 0.01)
POOLED_NEIGHBOURS = 32
ATTENDED_NEIGHBOURS = 16
NOISE_SIGMA = 0.01
HEAD_NOISE_CHANNELS = 32
CHAMFER_WEIGHT = 1000.0
PATH_WEIGHT = 0.01


class PathGate(nn.Module):
    """A GRU-like unit that lets a decoder level recall its features from the move before."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gates = nn.Sequential(
            nn.Linear(2 * channels, 2 * channels), PointBatchNorm(2 * channels), nn.Sigmoid()
        )
        self.recall = point_mlp(2 * channels, channels, batch_norm=True, activate_last=True)

    def forward(self, current: Tensor, previous: Tensor) -> Tensor:
        """Two (B, N, channels) to one."""
        update, reset = self.gates(torch.cat([current, previous], dim=-1)).chunk(2, dim=-1)
        return (1 - update) * current + update * self.recall(torch.cat([current, reset * previous], dim=-1))


class Move(nn.Module):
    """A PointNet++ encoder and decoder that gives each point a displacement within ±1.

    The first move has nothing to recall, and so is not `gated`.
    """

    def __init__(self, width: int, centres: tuple[int, int], *, gated: bool) -> None:
        super().__init__()
        narrow, wide = 2 * width, 4 * width
        self.pool_near = SetAbstraction(
            6, (width, width, narrow), centres=centres[0], neighbours=POOLED_NEIGHBOURS, radius=0.2
        )
        self.attend_near = LocalAttention(narrow, width=width, neighbours=ATTENDED_NEIGHBOURS)
        self.pool_far = SetAbstraction(
            narrow, (narrow, narrow, wide), centres=centres[1], neighbours=POOLED_NEIGHBOURS, radius=0.4
        )
        self.attend_far = LocalAttention(wide, width=width, neighbours=ATTENDED_NEIGHBOURS)
        self.pool_all = GlobalAbstraction(wide, (wide, 8 * width, 16 * width))
        self.decode_far = point_mlp(wide + 16 * width, wide, wide, batch_norm=True, activate_last=True)
        self.decode_near = FeaturePropagation(narrow, wide, (wide, narrow))
        self.decode_points = FeaturePropagation(6, narrow, (narrow, narrow, narrow))
        self.gates = nn.ModuleList(map(PathGate, (wide, narrow, narrow) if gated else ()))
        self.head = point_mlp(narrow + HEAD_NOISE_CHANNELS, narrow, width, 3, batch_norm=True)
        # Start at rest: a short training would otherwise be spent undoing random moves.
        for weight in self.head[-1].parameters():
            nn.init.zeros_(weight)

    def forward(self, points: Tensor, memory: list[Tensor], noise: Noise) -> tuple[Tensor, list[Tensor]]:
        """(B, N, 3) and the last move's decoder features, coarsest first, to (B, N, 3) and this move's."""

        def with_noise(features: Tensor, channels: int) -> Tensor:
            return torch.cat([features, NOISE_SIGMA * noise.normal(features.shape[1], channels)], dim=-1)

        def recall(level: int, features: Tensor) -> Tensor:
            return self.gates[level](features, memory[level]) if self.gates else features

        features = with_noise(points, 3)
        near, near_features = self.pool_near(points, features)
        near_features = self.attend_near(near, near_features)
        far, far_features = self.pool_far(near, near_features)
        far_features = self.attend_far(far, far_features)
        code = self.pool_all(far, far_features)

        far_features = recall(0, self.decode_far(append_global(far_features, code)))
        near_features = recall(1, self.decode_near(near, near_features, far, far_features))
        features = recall(2, self.decode_points(points, features, near, near_features))
        displacement = self.head(with_noise(features, HEAD_NOISE_CHANNELS)).tanh()
        return displacement, [far_features, near_features, features]


class PMPNetPlusPlus(CompletionNetwork):
    """Moves the input's own points over the whole plant, in three ever shorter moves.

    A pass keeps the number of points. Training takes one; a prediction joins as many as make
    `target_points`, each with its own noise and order of points.

    Args:
        width: Base width, which is that of every attention.
        input_points: Points in each partial cloud; a multiple of 16.
        target_points: Points in each complete cloud and in the output; a multiple of `input_points`.
    """

    def __init__(self, width: int = 64, input_points: int = 2048, target_points: int = 16384) -> None:
        super().__init__()
        self.input_points, self.target_points = input_points, target_points
        centres = level_sizes(input_points)
        self.passes = upsampling_factor(target_points, input_points)
        self.moves = nn.ModuleList(Move(width, centres, gated=index > 0) for index in range(len(REACHES)))

    def forward(self, partial: Tensor) -> Tensor:
        noise = Noise(partial, repeatable=not self.training)
        shuffled = (partial[:, noise.permutation(partial.shape[1])] for _ in range(self.passes))
        return torch.cat([self._path(points, noise)[-1] for points in shuffled], dim=1)

    def losses(self, partial: Tensor, complete: Tensor, step: int) -> dict[str, Tensor]:
        path = self._path(partial, Noise(partial, repeatable=not self.training))
        target = complete[:, : partial.shape[1]]  # a random sample, as the points come in random order
        chamfer = torch.stack([chamfer_distance(cloud, target) for cloud in path[1:]]).sum()
        travel = torch.stack([(end - start).square().sum() for start, end in pairwise(path)]).mean()
        return {"loss": CHAMFER_WEIGHT * chamfer + PATH_WEIGHT * travel, "chamfer": chamfer, "travel": travel}

    def _path(self, points: Tensor, noise: Noise) -> list[Tensor]:
        """The points at the start and after each move."""
        path = [points]
        memory: list[Tensor] = []
        for move, reach in zip(self.moves, REACHES, strict=True):
            displacement, memory = move(path[-1], memory, noise)
            path.append(path[-1] + reach * displacement)
        return path
