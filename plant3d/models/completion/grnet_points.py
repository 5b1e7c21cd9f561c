"""GRNet's point stages: drawing the coarse cloud, and splitting each of its points."""

import torch
from torch import Tensor, nn

from ... import ops
from ...ops.attention import EPSILON
from .grnet_sparse import counted_batch_norm, may_share_work

# Which of the four point layers get an attention module before them, in the order they are added.
ATTENTION_ORDER = (0, 2, 1, 3)
# With more distinct cells per coarse point than this, each point is refined on its own.
DISTINCT_SHARE = 0.75


def _scramble(numbers: Tensor) -> Tensor:
    """A fixed hash of integers to 0…2³¹-1. Unlike a seeded generator, it is the same in every torch."""
    numbers = numbers + 1
    for _ in range(3):
        numbers = (numbers ^ (numbers >> 15)) * 0x2C1B3C6D & 0x7FFFFFFF
    return numbers


class CoarseSampler(nn.Module):
    """Draws a fixed number of points from a grid's occupied cells and the partial cloud together.

    Every cell and input point is dealt to one output slot, and each slot takes its candidate of highest
    priority. Priorities are random in training and fixed otherwise, so a cell that appears or vanishes
    changes one point at most, and moves no other.
    """

    cells: Tensor

    def __init__(self, scale: int, count: int) -> None:
        super().__init__()
        self.cell_count = (scale - 1) ** 3
        rounds = torch.arange(-(-self.cell_count // count))[:, None]
        # (slots, rounds): each round starts at a different slot, to break the grid's rhythm.
        cells = rounds * count + (torch.arange(count) + _scramble(rounds)) % count
        self.register_buffer("cells", cells.T.contiguous(), persistent=False)

    def forward(self, grid: Tensor, partial: Tensor, weights: Tensor | None = None) -> Tensor:
        """A (B, S, S, S) grid and (B, N, 3) points on it give (B, count, 3), differentiable in both.

        (B, (S-1)³) `weights` are the cells' chances, where an input point's is 1. Without them, all occupied cells
        and input points are equally likely.
        """
        count, rounds = self.cells.shape
        size = partial.shape[1]
        inputs = torch.arange(-(-size // count) * count, device=grid.device).view(-1, count).T % size
        candidates = torch.cat([self.cells, inputs + self.cells.numel()], dim=1)

        chances = ops.occupied_cells(grid) if weights is None else weights
        chances = nn.functional.pad(chances, (0, self.cells.numel() - self.cell_count))
        chances = nn.functional.pad(chances[:, self.cells], (0, inputs.shape[1]), value=1)
        priority = torch.rand(chances.shape, device=grid.device) if self.training else _scramble(candidates)
        if weights is not None:  # the largest of u^(1/w) is a draw by weight
            uniform = priority if self.training else priority / 2**31
            priority = uniform.log().div(chances).exp()
        winner = priority.where(chances > 0, -1).argmax(2)
        chosen = candidates[torch.arange(count, device=grid.device), winner]

        from_cells, _ = ops.gridding_reverse(grid, chosen)
        from_input = ops.gather_points(partial, (chosen - self.cells.numel()).clamp_min(0))
        return from_cells.where((winner < rounds)[..., None], from_input)


class OffsetAttention(nn.Module):
    """PCT's offset-attention (the corn paper's Eq. 6), on (B, N, C). Query and key share their weights."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query = nn.Linear(channels, channels // 4, bias=False)
        self.value = nn.Linear(channels, channels)
        self.output = nn.Linear(channels, channels)
        self.norm = nn.BatchNorm1d(channels)

    def forward(self, features: Tensor, counts: Tensor | None = None) -> Tensor:
        """With (B, N) `counts`, each row stands for that many equal points."""
        query, value = self.query(features), self.value(features)
        if counts is None:
            change = self.norm(
                self.output(features - ops.offset_attention(query, query, value)).flatten(0, 1)
            )
        else:
            change = self.output(features - _counted_attention(query, value, counts.to(value.dtype)))
            change = counted_batch_norm(change.flatten(0, 1), counts.flatten(), self.norm)
        return features + change.relu_().view_as(features)


def _counted_attention(query: Tensor, value: Tensor, counts: Tensor) -> Tensor:
    """`ops.offset_attention`, with every source and every receiver repeated `counts` times."""
    shares = torch.baddbmm(counts.log()[:, None], query, query.mT).softmax(2).mT
    counts = counts[..., None]
    return shares @ (counts * value) / (shares @ counts + EPSILON * counts.clamp_min(1))


def _distinct_cells(points: Tensor, side: int) -> tuple[Tensor, Tensor, Tensor]:
    """Group (B, N, 3) points by cell: each group's member and size (B, U), and each point's group (B, N).

    Samples with fewer than U groups are padded with groups of size zero.
    """
    # Beyond these cells, even the map of a quarter the side has no corner on the grid.
    x, y, z = (points.nan_to_num(2.0) * (side / 2)).floor().clamp(-side / 2 - 5, side / 2).long().unbind(2)
    keys = (x * (side + 6) + y) * (side + 6) + z
    groups = torch.stack([sample.unique(return_inverse=True)[1] for sample in keys])
    empty = groups.new_zeros(len(groups), int(groups.max()) + 1)
    members = empty.scatter_reduce(1, groups, torch.arange(groups.shape[1]).expand_as(groups), "amax")
    return members, empty.scatter_add(1, groups, torch.ones_like(groups)), groups


class PointRefiner(nn.Module):
    """Four layers from the features around each coarse point to the offsets of its children."""

    def __init__(self, width: int, attention_modules: int, children: int) -> None:
        super().__init__()
        sizes = [56 * width, 56 * width, 14 * width, 7 * width // 2, 3 * children]
        layers: list[nn.Module] = []
        for index in range(4):
            if index in ATTENTION_ORDER[:attention_modules]:
                layers.append(OffsetAttention(sizes[index]))
            layers += [nn.Linear(sizes[index], sizes[index + 1]), nn.ReLU()]
        self.layers = nn.ModuleList(layers[:-1])

    def forward(self, coarse: Tensor, maps: list[Tensor]) -> Tensor:
        """(B, N, 3) points and three feature maps, finest first, give (B, N, children, 3)."""
        if may_share_work(coarse):
            # Points in one cell of the finest map have equal features, so one of them can stand for all.
            members, counts, groups = _distinct_cells(coarse.detach(), maps[0].shape[2])
            if members.shape[1] < DISTINCT_SHARE * coarse.shape[1]:
                offsets = self.offsets(ops.gather_points(coarse, members), maps, counts)
                return ops.gather_points(offsets, groups).unflatten(2, (-1, 3))
        return self.offsets(coarse, maps).unflatten(2, (-1, 3))

    def offsets(self, points: Tensor, maps: list[Tensor], counts: Tensor | None = None) -> Tensor:
        """(B, N, 3 children), computed for every point given."""
        features = torch.cat([ops.cubic_feature_sampling(points, features) for features in maps], dim=2)
        for layer in self.layers:
            features = layer(features, counts) if isinstance(layer, OffsetAttention) else layer(features)
        return features
