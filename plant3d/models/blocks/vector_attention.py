"""Attention over a point's neighbours, with a weight for every channel."""

from torch import Tensor, nn

from plant3d.models.blocks.mlp import point_mlp
from plant3d.models.blocks.neighbourhoods import neighbour_indices, relative_to
from plant3d.ops import gather_points


class VectorAttention(nn.Module):
    """Sums the neighbours' values, weighted by an MLP of query minus key and relative position.

    Args:
        channels: Features in each query, key and value.
        out_channels: Features in the result.
        width: Channels that attention works in.
        neighbours: Nearest points attended to, the point itself included.
        factor: Results for each point. Each has weights of its own, which upsamples the cloud.
        softmax: Whether weights sum to one. Without it, results can leave the hull of the values.
    """

    def __init__(
        self,
        channels: int,
        out_channels: int,
        *,
        width: int,
        neighbours: int,
        factor: int = 1,
        softmax: bool = True,
    ) -> None:
        super().__init__()
        self.neighbours, self.factor, self.softmax = neighbours, factor, softmax
        self.to_query = nn.Linear(channels, width)
        self.to_key = nn.Linear(channels, width)
        self.to_value = nn.Linear(channels, width)
        self.encode_position = point_mlp(3, width, width, batch_norm=True)
        self.to_weights = point_mlp(width, 4 * width, factor * width, batch_norm=True)
        self.to_result = nn.Linear(width, out_channels)

    def forward(
        self, points: Tensor, query: Tensor, key: Tensor, value: Tensor, guide: Tensor | None = None
    ) -> Tensor:
        """(B, N, 3) and three (B, N, channels) to (B, N × factor, out_channels), siblings side by side.

        Differences in `guide`, (B, N, width), are added to the encoding of relative position.
        """
        indices = neighbour_indices(points, points, self.neighbours)
        relation = self.encode_position(relative_to(points, points, indices))
        if guide is not None:
            relation = relation + relative_to(guide, guide, indices)
        mismatch = relative_to(self.to_query(query), self.to_key(key), indices)
        weights = self.to_weights(relation - mismatch)
        if self.softmax:
            weights = weights.softmax(dim=2)
        values = gather_points(self.to_value(value), indices) + relation
        attended = (weights.unflatten(-1, (self.factor, -1)) * values[:, :, :, None]).sum(dim=2)
        return self.to_result(attended.flatten(1, 2))


class LocalAttention(nn.Module):
    """Residual vector self-attention, in a bottleneck of `width` channels."""

    def __init__(self, channels: int, *, width: int, neighbours: int) -> None:
        super().__init__()
        self.narrow = nn.Linear(channels, width)
        self.attention = VectorAttention(width, channels, width=width, neighbours=neighbours)

    def forward(self, points: Tensor, features: Tensor) -> Tensor:
        """(B, N, 3) and (B, N, channels) to (B, N, channels)."""
        narrowed = self.narrow(features)
        return features + self.attention(points, narrowed, narrowed, narrowed)
