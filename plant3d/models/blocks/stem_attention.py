"""Attention between points of a plant that is unchanged by a turn about its stem, the z axis.

Each point describes the world along its own axes (outwards, around, up), so that a leaf looks the same on
every side of the plant and is learned once.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from plant3d.devices import has_bfloat16
from plant3d.ops import gather_points, knn
from plant3d.ops.softmax_attention import softmax_attention

HEAD_WIDTH = 32
PAIRS = 14  # learned channel pairs of a head; the other four channels carry positions
TURNING_PAIRS = 6  # of them act as horizontal vectors, and turn with the anchor
NEIGHBOURS = 20


class Anchors(NamedTuple):
    """Points (B, T, 3), their own axes as rows (B, T, 3, 3), and each channel pair's turn (B, T, 1, PAIRS)."""

    position: Tensor
    axes: Tensor
    turn: Tensor

    @classmethod
    def at(cls, position: Tensor) -> "Anchors":
        azimuth = torch.atan2(position[..., 1], position[..., 0])
        cos, sin, zero = azimuth.cos(), azimuth.sin(), torch.zeros_like(azimuth)
        axes = torch.stack([cos, sin, zero, -sin, cos, zero, zero, zero, zero + 1], dim=-1).unflatten(
            -1, (3, 3)
        )
        angle = azimuth[..., None, None] * (torch.arange(PAIRS, device=position.device) < TURNING_PAIRS)
        return cls(position, axes, torch.polar(torch.ones_like(angle), angle))

    def local(self, points: Tensor) -> Tensor:
        """(B, T, K, 3) points as seen from their anchor, along its axes."""
        return (points - self.position[:, :, None]) @ self.axes.mT


class LocalShape(nn.Module):
    """Describes the measured points nearest each anchor."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.points = nn.Sequential(nn.Linear(3, 32), nn.ReLU(inplace=True), nn.Linear(32, 48))
        self.mix = nn.Sequential(nn.Linear(48 + 24, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))

    def forward(self, anchors: Anchors, cloud: Tensor) -> tuple[Tensor, Tensor]:
        """Features (B, T, C), and (B, T, 3, 3) matrices that roughly project onto the local surface."""
        with torch.no_grad():
            squared, index = knn(anchors.position, cloud, NEIGHBOURS)
            near = anchors.local(gather_points(cloud, index)) / 0.015
            near = near * (1 + squared[..., None] / 0.04**2).rsqrt()
            mean = near.mean(dim=2)
            centred = near - mean[:, :, None]
            covariance = centred.mT @ centred / NEIGHBOURS
            size = covariance.diagonal(dim1=-2, dim2=-1).sum(dim=-1, keepdim=True) + 1e-3
            plane = 2 * covariance / size[..., None]
            reach, height = anchors.position[..., :2].norm(dim=-1, keepdim=True), anchors.position[..., 2:]
            low, high = cloud[:, None, :, 2].aminmax(dim=-1, keepdim=True)
            facts = [
                2 * plane.flatten(2) - 0.5,
                mean,
                near[:, :, 0],
                size.log() / 2,
                (squared[..., [0, -1]] / 0.02**2 + 0.05).log() / 2,
                reach * 6 - 1,
                (-reach * 30).exp() * 2,
                height * 4,
                (-(height - low).abs() * 12).exp() * 2,
                (-(height - high).abs() * 12).exp() * 2,
                (high - low).expand_as(height) * 3 - 2.5,
            ]
        return self.mix(torch.cat([self.points(near).amax(dim=2), *facts], dim=-1)), plane


class WideLinear(nn.Linear):
    """Predicts in bfloat16 on a CPU that has it, four times as fast. It is given features, and never positions."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training or torch.is_grad_enabled() or not has_bfloat16(input.device):
            return super().forward(input)
        return nn.functional.linear(input.bfloat16(), self.weight.bfloat16(), self.bias.bfloat16()).to(
            input.dtype
        )


class Block(nn.Module):
    """A transformer block whose heads each look around a point of their choice and report where they looked."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // HEAD_WIDTH
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query = WideLinear(width, self.heads * HEAD_WIDTH)
        self.key_value = WideLinear(width, self.heads * 4 * PAIRS)
        self.log_range = nn.Parameter(torch.linspace(0.04**0.25, 0.3**0.25, self.heads).pow(4).log())
        self.attended = WideLinear(self.heads * HEAD_WIDTH, width)
        self.expand = WideLinear(width, 3 * width)
        self.contract = WideLinear(3 * width // 2, width)

    def forward(self, features: Tensor, anchors: Anchors) -> Tensor:
        """(B, T, C) to the same."""
        features = features + self.attended(self._attend(self.attention_norm(features), anchors))
        gate, value = self.expand(self.mlp_norm(features)).chunk(2, dim=-1)
        return features + self.contract(nn.functional.silu(gate) * value)

    def _attend(self, features: Tensor, anchors: Anchors) -> Tensor:
        reach = self.log_range.exp()[:, None]
        query, gaze, focus = (
            self.query(features).unflatten(-1, (self.heads, -1)).split([2 * PAIRS, 3, 1], dim=-1)
        )
        # Scores fall with the squared distance from the gaze point; expanded, that is one more dot product.
        target = anchors.position[:, :, None] + (gaze * reach) @ anchors.axes
        sharpness = focus.sigmoid() / reach**2
        query = torch.cat(
            [_turn(query, anchors.turn) * (2 * PAIRS) ** -0.5, 2 * sharpness * target, -sharpness], -1
        )
        key_value = _turn(self.key_value(features).unflatten(-1, (2 * self.heads, -1)), anchors.turn)
        place = torch.cat([anchors.position, anchors.position.square().sum(dim=-1, keepdim=True)], dim=-1)
        key_value = torch.cat([key_value, place[:, :, None].expand(-1, -1, 2 * self.heads, -1)], dim=-1)
        key, value = key_value.transpose(1, 2).chunk(2, dim=1)
        mixed = softmax_attention(query.transpose(1, 2), key, value)
        learned, mean, second_moment = mixed.transpose(1, 2).split([2 * PAIRS, 3, 1], dim=-1)
        scatter = (second_moment - mean.square().sum(dim=-1, keepdim=True)) / reach**2
        reports = [_turn(learned, anchors.turn.conj()), anchors.local(mean) * (2 / reach), scatter.tanh()]
        return torch.cat(reports, dim=-1).flatten(2)


def _turn(channels: Tensor, turn: Tensor) -> Tensor:
    return torch.view_as_real(torch.view_as_complex(channels.unflatten(-1, (PAIRS, 2))) * turn).flatten(-2)
