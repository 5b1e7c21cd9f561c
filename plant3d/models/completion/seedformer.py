"""SeedFormer: patch seeds and the upsample transformer (Zhou et al., 2022)."""

import torch
from torch import Tensor, nn

from plant3d.models.blocks.mlp import ResidualMLP, append_global, max_pool, point_mlp
from plant3d.models.blocks.neighbourhoods import interpolate_features, spread_subset
from plant3d.models.blocks.set_abstraction import GlobalAbstraction, SetAbstraction
from plant3d.models.blocks.vector_attention import LocalAttention, VectorAttention
from plant3d.models.completion.base import CompletionNetwork
from plant3d.models.completion.sizes import level_sizes, upsampling_factor
from plant3d.ops import chamfer_distance, nearest

POOLED_NEIGHBOURS = 16
ATTENDED_NEIGHBOURS = 20


class PatchEncoder(nn.Module):
    """Describes a cloud as local patches and one global vector."""

    def __init__(self, width: int, centres: tuple[int, int]) -> None:
        super().__init__()
        self.keeps_outcomes = nn.ModuleList(
            SetAbstraction(
                channels,
                (hidden, 2 * hidden),
                centres=count,
                neighbours=POOLED_NEIGHBOURS,
                batch_norm=False,
                activate_last=False,
            )
            for channels, hidden, count in ((3, width, centres[0]), (2 * width, 2 * width, centres[1]))
        )
        self.attentions = nn.ModuleList(
            LocalAttention(channels, width=width, neighbours=ATTENDED_NEIGHBOURS)
            for channels in (2 * width, 4 * width)
        )
        self.pool_all = GlobalAbstraction(
            4 * width, (8 * width, 8 * width), batch_norm=False, activate_last=False
        )

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(B, N, 3) to (B, P, 3) patch centres, their (B, P, 4 width) features and a (B, 8 width) code."""
        features = points
        for pool, attend in zip(self.keeps_outcomes, self.attentions, strict=True):
            points, features = pool(points, features)
            features = attend(points, features)
        return points, features, self.pool_all(points, features)


class UpsampleAttention(nn.Module):
    """Residual vector attention that gives each point `factor` children, each with 2 × `width` features."""

    def __init__(self, channels: int, width: int, factor: int, *, softmax: bool = True) -> None:
        super().__init__()
        self.factor = factor
        self.to_value = ResidualMLP(2 * channels, channels, channels)
        self.attention = VectorAttention(
            channels, 2 * width, width=width, neighbours=ATTENDED_NEIGHBOURS, factor=factor, softmax=softmax
        )
        self.shortcut = nn.Identity() if channels == 2 * width else nn.Linear(channels, 2 * width)

    def forward(self, points: Tensor, query: Tensor, key: Tensor, guide: Tensor | None = None) -> Tensor:
        """(B, N, 3), two (B, N, channels) and a (B, N, width) guide to (B, N × factor, 2 width)."""
        value = self.to_value(torch.cat([query, key], dim=-1))
        inherited = self.shortcut(value).repeat_interleave(self.factor, dim=1)
        return inherited + self.attention(points, query, key, value, guide)


class SeedGenerator(nn.Module):
    """Turns each observed patch into two seeds, which together cover the whole plant."""

    def __init__(self, width: int) -> None:
        super().__init__()
        channels = 2 * width
        self.split = UpsampleAttention(4 * width, width, 2, softmax=False)
        self.mix = nn.Sequential(
            ResidualMLP(channels + 8 * width, channels, channels), ResidualMLP(channels, width, channels)
        )
        self.to_features = ResidualMLP(channels + 8 * width, channels, channels)
        self.to_position = point_mlp(channels, width, 3)

    def forward(self, patches: Tensor, features: Tensor, code: Tensor) -> tuple[Tensor, Tensor]:
        """The encoder's output to (B, 2 P, 3) seeds and their (B, 2 P, 2 width) features."""
        features = self.mix(append_global(self.split(patches, features, features), code))
        features = self.to_features(append_global(features, code))
        return self.to_position(features).to(patches.dtype), features


class UpsampleStage(nn.Module):
    """Splits every point into `factor` children and moves them, guided by the nearest seeds."""

    def __init__(self, width: int, factor: int) -> None:
        super().__init__()
        self.factor = factor
        channels = 2 * width
        self.embed = point_mlp(3, width, channels)
        self.to_query = point_mlp(3 * channels, 2 * channels, channels)
        self.to_guides = nn.Linear(channels, 2 * width)  # one for each attention
        self.refine = UpsampleAttention(channels, width, 1)
        self.split = UpsampleAttention(channels, width, factor)
        self.to_key = ResidualMLP(2 * channels, channels, channels)
        self.to_offset = nn.Sequential(nn.ReLU(), point_mlp(channels, width, 3), nn.Tanh())

    def forward(self, points: Tensor, key: Tensor | None, seeded: Tensor) -> tuple[Tensor, Tensor]:
        """Gives (B, N × factor, 3) children and their keys for the next stage.

        Args:
            points: (B, N, 3).
            key: (B, N, 2 width) from the stage before, if there is one.
            seeded: (B, N, 2 width) seed features, interpolated at the points.
        """
        embedded = self.embed(points)
        query = self.to_query(append_global(torch.cat([embedded, seeded], dim=-1), max_pool(embedded)))
        key = query if key is None else key
        refine_guide, split_guide = self.to_guides(seeded).chunk(2, dim=-1)
        parents = self.refine(points, query, key, refine_guide)
        children = self.split(points, parents, key, split_guide)
        key = self.to_key(torch.cat([children, parents.repeat_interleave(self.factor, dim=1)], dim=-1))
        return points.repeat_interleave(self.factor, dim=1) + self.to_offset(key), key


class SeedFormer(CompletionNetwork):
    """Predicts seeds with features over the whole plant, then upsamples seeds and input in three stages.

    Args:
        width: Base width, which is that of every attention.
        input_points: Points in each partial cloud; a multiple of 16.
        target_points: Points in each complete cloud and in the output; a multiple of `input_points`.
    """

    def __init__(self, width: int = 64, input_points: int = 2048, target_points: int = 16384) -> None:
        super().__init__()
        self.input_points, self.target_points = input_points, target_points
        centres = level_sizes(input_points)
        self.start_points = centres[0]
        self.encode = PatchEncoder(width, centres)
        self.sow = SeedGenerator(width)
        factors = (1, 4, upsampling_factor(target_points, input_points))
        self.stages = nn.ModuleList(UpsampleStage(width, factor) for factor in factors)

    def forward(self, partial: Tensor) -> Tensor:
        return self._levels(partial)[-1]

    def losses(self, partial: Tensor, complete: Tensor, step: int) -> dict[str, Tensor]:
        *coarser, fine = self._levels(partial)
        spread = spread_subset(complete, coarser[-1].shape[1])
        terms = {
            name: chamfer_distance(cloud, spread[:, : cloud.shape[1]], squared=False)
            for name, cloud in zip(("seeds", "coarse", "middle"), coarser, strict=True)
        }
        terms["fine"] = chamfer_distance(fine, complete, squared=False)
        # The floor keeps the root's gradient finite where an output lands on an input point.
        terms["input_match"] = nearest(partial, fine)[0].clamp_min(1e-12).sqrt().mean()
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}

    def _levels(self, partial: Tensor) -> list[Tensor]:
        """The seeds, then each stage's cloud."""
        seeds, seed_features = self.sow(*self.encode(partial))
        points = spread_subset(torch.cat([seeds, partial], dim=1), self.start_points)
        levels, key = [seeds], None
        for stage in self.stages:
            points, key = stage(points, key, interpolate_features(points, seeds, seed_features))
            levels.append(points)
        return levels
