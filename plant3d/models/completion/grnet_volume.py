"""GRNet's 3D U-Net, which completes the grid."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .grnet_sparse import VoxelClasses, counted_batch_norm, may_share_work

PAPER_SCALE = 64
# With more classes per voxel than this, gathering costs more than dense convolutions would.
SPARSE_SHARE = 0.4
LEAK = 0.2


class NormalisedConv(nn.Module):
    """A stride-1 convolution and its batch norm."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.conv = nn.Conv3d(inputs, outputs, kernel, padding=kernel // 2)
        self.norm = nn.BatchNorm3d(outputs)

    def forward(self, volume: Tensor, classes: VoxelClasses | None = None) -> Tensor:
        """With `classes`, the volume and the result are (R, C) rows."""
        if classes is None:
            return self.norm(self.conv(volume))
        return counted_batch_norm(classes.convolve(volume, self.conv), classes.sizes, self.norm)


class MultiScaleBlock(nn.Module):
    """Three chained 3³ convolutions, which see 3³, 5³ and 7³ voxels, fused and added to a shortcut."""

    def __init__(self, inputs: int, outputs: int, fusion_kernel: int) -> None:
        super().__init__()
        half = outputs // 2
        self.chain = nn.ModuleList(NormalisedConv(channels, half, 3) for channels in (inputs, half, half))
        self.fusion = NormalisedConv(3 * half, outputs, fusion_kernel)
        self.shortcut = NormalisedConv(inputs, outputs, 1)
        self.reach = len(self.chain) + fusion_kernel // 2

    def forward(self, volume: Tensor, classes: VoxelClasses | None = None) -> Tensor:
        scales = [volume]
        for layer in self.chain:
            scales.append(functional.leaky_relu(layer(scales[-1], classes), LEAK, inplace=True))
        return self.fusion(torch.cat(scales[1:], dim=1), classes).add_(self.shortcut(volume, classes))


class UpsamplingConv(nn.ConvTranspose3d):
    """A 4³ transposed convolution that doubles the side."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 4, stride=2, padding=1, bias=False)

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        if self.out_channels > 1:
            return super().forward(input, output_size)
        # One channel fills no vector register. The eight voxels of a 2³ block do, as a sub-pixel convolution.
        taps = self.weight.view(-1, 2, 2, 2, 2, 2, 2).flip(1, 3, 5).permute(2, 4, 6, 0, 1, 3, 5)
        blocks = functional.conv3d(input, taps.flatten(0, 2), padding=1).unflatten(1, (2, 2, 2))
        side = 2 * blocks.shape[-1]
        return blocks.permute(0, 4, 1, 5, 2, 6, 3).reshape(-1, 1, side, side, side)[..., 1:-1, 1:-1, 1:-1]


def _laid_out(volume: Tensor) -> Tensor:
    """Channels-last memory convolves faster, except in small volumes, where reordering weights dominates."""
    if volume.shape[2] <= 8:
        return volume.contiguous()
    return volume.to(memory_format=torch.channels_last_3d)  # unlike `contiguous`, it also marks one channel


class VolumeNetwork(nn.Module):
    """An encoder, a fully connected bottleneck and a decoder, joined by additive skips.

    With `logits`, the last map has no ReLU, and its skip is a learned multiple of the input's grid.
    """

    def __init__(
        self,
        multiscale: bool,
        scale: int,
        width: int,
        fusion_kernel: int,
        grid_bias: float,
        logits: bool = False,
    ) -> None:
        super().__init__()
        self.multiscale = multiscale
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
                UpsamplingConv(inputs, outputs),
                nn.BatchNorm3d(outputs),
                nn.Identity() if logits and outputs == 1 else nn.ReLU(inplace=True),
            )
            for outputs, inputs in reversed(steps)
        )
        nn.init.constant_(self.decoder[-1].get_parameter("1.bias"), grid_bias)
        self.input_gain = nn.Parameter(torch.tensor(1.0)) if logits else None

    def forward(self, grid: Tensor) -> tuple[Tensor, list[Tensor]]:
        """(B, S, S, S) to the completed grid and the maps of sides S/2, S/4 and S/8, channels first."""
        skips = self._encode(grid)
        if self.input_gain is not None:
            skips[0] = skips[0] * self.input_gain
        maps = [skips[-1] + self._context(skips.pop())]
        for layer in self.decoder:
            maps.append(layer(_laid_out(maps[-1])) + skips.pop())
        return maps[-1][:, 0], maps[-2:-5:-1]

    def _encode(self, grid: Tensor) -> list[Tensor]:
        volumes = [grid[:, None]]
        # Classes give no gradient for the grid itself, and GRNet's even kernels shift the volume.
        sparse = self.multiscale and may_share_work(grid) and not grid.requires_grad
        classes = VoxelClasses(grid != 0, margin=0) if sparse else None
        for block in self.encoder:
            if classes is not None and isinstance(block, MultiScaleBlock):
                classes = classes.widened(block.reach)
            if classes is not None and classes.share() < SPARSE_SHARE:
                pooled = classes.max_pool(block(classes.rows_of(volumes[-1]), classes))
                classes = classes.pooled()
            else:
                pooled, classes = functional.max_pool3d(block(_laid_out(volumes[-1])), 2), None
            # Pooling and the activation commute, and this order leaves an eighth of the work.
            volumes.append(functional.leaky_relu(pooled, LEAK))
        return volumes

    def _context(self, volume: Tensor) -> Tensor:
        if self.pooling > 1:
            volume = functional.max_pool3d(volume, self.pooling)
        context = self.bottleneck(volume.flatten(1)).view(volume.shape)
        return functional.interpolate(context, scale_factor=self.pooling) if self.pooling > 1 else context
