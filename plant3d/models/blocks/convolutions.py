"""Layers for images."""

from collections.abc import Callable

from torch import nn

Activation = Callable[[], nn.Module]


def convolution(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, activation: Activation = nn.SiLU
) -> nn.Sequential:
    """A convolution without bias, batch normalisation and the activation. Only `stride` changes the size."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        activation(),
    )
