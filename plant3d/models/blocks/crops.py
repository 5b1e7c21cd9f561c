"""Cutting organs out of a photo, and a small network that reads them."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, grid_sample

from plant3d.models.blocks.convolutions import convolution

CROP = 48


class Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


def crop_reader(width: int) -> nn.Sequential:
    """From standardised crops to (N, 36 × width) features."""
    return nn.Sequential(
        convolution(3, width, 3, 2),
        convolution(width, 2 * width, 3, 2),
        Residual(convolution(2 * width, 2 * width, 3)),
        convolution(2 * width, 4 * width, 3, 2),
        Residual(convolution(4 * width, 4 * width, 3)),
        convolution(4 * width, 4 * width, 3, 2),
        nn.Flatten(),
    )


def cut_crops(image: Tensor, middles: Tensor, halves: Tensor) -> Tensor:
    """(N, 3, 48, 48) from a (3, H, W) image, around (N, 2) middles and with (N, 2) half sides in pixels."""
    steps = torch.linspace(-1, 1, 2 * CROP, device=image.device)  # twice as fine, or thin leaves slip through
    square = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)
    scale = (2 / torch.tensor(image.shape[:0:-1])).to(middles, non_blocking=True)
    grid = torch.addcmul((scale * middles - 1)[:, None, None], square, (scale * halves)[:, None, None])
    whole = image.float().contiguous().expand(len(middles), -1, -1, -1)
    return avg_pool2d(grid_sample(whole, grid, padding_mode="border", align_corners=False), 2)
