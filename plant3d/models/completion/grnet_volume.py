"""GRNet's 3D U-Net, which completes the grid."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

PAPER_SCALE = 64
LEAK = 0.2


class NormalisedConv(nn.Module):
    """A stride-1 convolution and its batch norm."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.conv = nn.Conv3d(inputs, outputs, kernel, padding=kernel // 2)
        self.norm = nn.BatchNorm3d(outputs)

    def forward(self, volume: Tensor) -> Tensor:
        return self.norm(self.conv(volume))


class MultiScaleBlock(nn.Module):
    """Three chained 3³ convolutions, which see 3³, 5³ and 7³ voxels, fused and added to a shortcut."""

    def __init__(self, inputs: int, outputs: int, fusion_kernel: int) -> None:
        super().__init__()
        half = outputs // 2
        self.chain = nn.ModuleList(NormalisedConv(channels, half, 3) for channels in (inputs, half, half))
        self.fusion = NormalisedConv(3 * half, outputs, fusion_kernel)
        self.shortcut = NormalisedConv(inputs, outputs, 1)

    def forward(self, volume: Tensor) -> Tensor:
        scales = [volume]
        for layer in self.chain:
            scales.append(functional.leaky_relu(layer(scales[-1]), LEAK, inplace=True))
        return self.fusion(torch.cat(scales[1:], dim=1)).add_(self.shortcut(volume))


class VolumeNetwork(nn.Module):
    """An encoder, a fully connected bottleneck and a decoder, joined by additive skips."""

    def __init__(self, multiscale: bool, scale: int, width: int, fusion_kernel: int) -> None:
        super().__init__()
        levels = 5 if multiscale else 4
        channels = [1] + [width << level for level in range(levels)]
        steps = list(pairwise(channels))
        self.encoder = nn.ModuleList(
            MultiScaleBlock(inputs, outputs, fusion_kernel)
            if multiscale
            else NormalisedConv(inputs, outputs, 4)
            for inputs, outputs in steps
        )
        # A finer grid is pooled to the paper's size here, or these two layers would grow eightfold.
        self.pooling = max(1, scale // PAPER_SCALE)
        flat = channels[-1] * (min(scale, PAPER_SCALE) >> levels) ** 3
        self.bottleneck = nn.Sequential(
            nn.Linear(flat, 64 * width), nn.ReLU(), nn.Linear(64 * width, flat), nn.ReLU()
        )
        self.decoder = nn.ModuleList(
            nn.Sequential(
                nn.ConvTranspose3d(inputs, outputs, 4, stride=2, padding=1, bias=False),
                nn.BatchNorm3d(outputs),
                nn.ReLU(inplace=True),
            )
            for outputs, inputs in reversed(steps)
        )

    def forward(self, grid: Tensor) -> tuple[Tensor, list[Tensor]]:
        """(B, S, S, S) to the completed grid and the maps of sides S/2, S/4 and S/8, channels first."""
        skips = [grid[:, None]]
        for block in self.encoder:
            # Pooling and the activation commute, and this order leaves an eighth of the work.
            skips.append(functional.leaky_relu(functional.max_pool3d(block(skips[-1]), 2), LEAK))
        maps = [skips[-1] + self._context(skips.pop())]
        for layer in self.decoder:
            maps.append(layer(maps[-1]) + skips.pop())
        return maps[-1][:, 0], maps[-2:-5:-1]

    def _context(self, volume: Tensor) -> Tensor:
        if self.pooling > 1:
            volume = functional.max_pool3d(volume, self.pooling)
        context = self.bottleneck(volume.flatten(1)).view(volume.shape)
        return functional.interpolate(context, scale_factor=self.pooling) if self.pooling > 1 else context
