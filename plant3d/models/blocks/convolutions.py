"""Layers for images."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Activation = Callable[[], nn.Module]


def standardised(images: Tensor) -> Tensor:
    """(B, 3, H, W) values up to 255, brought to about unit spread and laid out as convolutions like them."""
    return ((images.float() - 114) / 60).contiguous(memory_format=torch.channels_last)


def convolution(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, activation: Activation = nn.SiLU
) -> nn.Sequential:
    """A convolution without bias, batch normalisation and the activation. Only `stride` changes the size."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        activation(),
    )
