"""The point set generation network: one image to 1,024 points."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, relu

from plant3d.ops import nearest

DENSE_POINTS = 256


class PointSetGenerator(nn.Module):
    """An hourglass: it encodes to 4×3, decodes, and does both again, adding each map to the one it meets."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.shape, levels = (size, 3 * size // 4), size.bit_length() - 3  # upright, as plants are
        widths = [width << min(level, 5) for level in range(levels + 1)]
        self.first = nn.Conv2d(3, width, 3, padding=1)
        self.encoder = nn.ModuleList(_Step(widths[i], widths[i + 1]) for i in range(levels))
        inner = list(zip(widths[-4:-1], widths[-3:], strict=True))  # between the 32×24 map and the smallest
        self.reencoder = nn.ModuleList(_Step(*pair) for pair in inner)
        self.decoders = nn.ModuleList(
            nn.ModuleList(_Step(*pair[::-1], up=True) for pair in inner[::-1]) for _ in range(2)
        )
        self.dense = nn.Sequential(
            nn.Flatten(),
            nn.Linear(12 * widths[-1], 128 * width),
            nn.ReLU(),
            nn.Linear(128 * width, 64 * width),
            nn.ReLU(),
        )
        for (
            layer
        ) in self.modules():  # without batch norm, torch's default leaves nothing of the image by the end
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight, a=0.5)
        self.dense_output, self.map_output = (
            nn.Linear(64 * width, 3 * DENSE_POINTS),
            nn.Conv2d(widths[-4], 3, 3, padding=1),
        )

    def forward(self, images: Tensor) -> Tensor:
        """(B, 3, S, S) between -1 and 1, to (B, 1024, 3)."""
        images = interpolate(images, self.shape, mode="bilinear").contiguous(
            memory_format=torch.channels_last
        )
        maps = [
            relu(self.first(3 * (images - images.mean(dim=(2, 3), keepdim=True))))
        ]  # a plant covers few pixels
        for step in self.encoder:
            maps.append(step(maps[-1]))
        maps = maps[-4:]
        for steps in (self.decoders[0], self.reencoder, self.decoders[1]):
            order = (1, 2, 3) if steps is self.reencoder else (2, 1, 0)
            current = maps[0] if steps is self.reencoder else maps[3]
            for level, step in zip(order, steps, strict=True):  # type: ignore[call-overload]
                current = maps[level] = step(current, maps[level])
        from_map = self.map_output(maps[0]).flatten(2).mT
        return torch.cat([self.dense_output(self.dense(maps[3])).unflatten(1, (-1, 3)), from_map], dim=1)


class _Step(nn.Module):
    """To half the size or, with `up`, to twice the size."""

    def __init__(self, inputs: int, outputs: int, up: bool = False) -> None:
        super().__init__()
        self.resize = (
            nn.ConvTranspose2d(inputs, outputs, 4, 2, 1) if up else nn.Conv2d(inputs, outputs, 3, 2, 1)
        )
        self.mix = nn.Conv2d(outputs, outputs, 3, padding=1)

    def forward(self, features: Tensor, skip: Tensor | float = 0.0) -> Tensor:
        return relu(self.mix(relu(self.resize(features) + skip)))


def point_set_loss(points: Tensor, target: Tensor) -> Tensor:
    """Missing a part of the (B, M, 3) target counts twice as much as a stray among the (B, N, 3) points."""
    return nearest(target, points)[0].mean() + nearest(points, target)[0].mean() / 2
