"""GRNet's point stages: drawing the coarse cloud, and splitting each of its points."""

import torch
from torch import Tensor, nn

from ... import ops

# Which of the four point layers get an attention module before them, in the order they are added.
ATTENTION_ORDER = (0, 2, 1, 3)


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
        # (slots, rounds): each run of `count` cells is dealt from a different slot, to break the grid's rhythm.
        cells = rounds * count + (torch.arange(count) + _scramble(rounds)) % count
        self.register_buffer("cells", cells.T.contiguous(), persistent=False)

    def forward(self, grid: Tensor, partial: Tensor) -> Tensor:
        """A (B, S, S, S) grid and (B, N, 3) points on it give (B, count, 3), differentiable in both."""
        count, rounds = self.cells.shape
        size = partial.shape[1]
        inputs = torch.arange(-(-size // count) * count, device=grid.device).view(-1, count).T % size
        candidates = torch.cat([self.cells, inputs + self.cells.numel()], dim=1)

        occupied = nn.functional.pad(ops.occupied_cells(grid), (0, self.cells.numel() - self.cell_count))
        available = nn.functional.pad(occupied[:, self.cells], (0, inputs.shape[1]), value=True)
        priority = torch.rand(available.shape, device=grid.device) if self.training else _scramble(candidates)
        winner = priority.where(available, -1).argmax(2)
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

    def forward(self, features: Tensor) -> Tensor:
        query = self.query(features)
        offset = features - ops.offset_attention(query, query, self.value(features))
        return features + self.norm(self.output(offset).flatten(0, 1)).relu_().view_as(features)


class PointRefiner(nn.Module):
    """Four layers from each coarse point's sampled features (B, N, 56 width) to offsets (B, N, children, 3)."""

    def __init__(self, width: int, attention_modules: int, children: int) -> None:
        super().__init__()
        sizes = [56 * width, 56 * width, 14 * width, 7 * width // 2, 3 * children]
        layers: list[nn.Module] = []
        for index in range(4):
            if index in ATTENTION_ORDER[:attention_modules]:
                layers.append(OffsetAttention(sizes[index]))
            layers += [nn.Linear(sizes[index], sizes[index + 1]), nn.ReLU(inplace=True)]
        self.layers = nn.Sequential(*layers[:-1])

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features).unflatten(2, (-1, 3))
