"""Telling a plant from its pot, stake and surroundings, at a photo's own resolution."""

from torch import Tensor, nn
from torch.nn.functional import interpolate

from plant3d.models.blocks.convolutions import convolution, standardised
from plant3d.models.blocks.resnet_pyramid import ResNetPyramid

GAIN = 4.0  # lets the rules grow sharp quickly


class PlantMasks(ResNetPyramid):
    """From a small copy of a photo it writes, for each place, a linear rule of colour: a threshold, set locally.

    The rules are smooth, so they can be enlarged and applied to every pixel. Edges then come from the photo itself.
    """

    def __init__(self, width: int = 48) -> None:
        super().__init__(width, frozen_stages=1)
        self.colours = nn.Sequential(convolution(3, 16, 3, 2), convolution(16, width, 3, 2))
        self.mixing = convolution(width, width, 3)
        self.output = nn.Conv2d(width, 4, 1)

    def forward(self, small: Tensor) -> Tensor:
        """(B, 4, H, W) the weights of red, green and blue, and a bias, from (B, 3, 4 H, 4 W) values up to 255."""
        return (
            GAIN * self.output(self.mixing(self.features(small) + self.colours(standardised(small)))).float()
        )


def plant_logits(rules: Tensor, photos: Tensor) -> Tensor:
    """(B, H, W) from the network's rules and the (B, 3, H, W) photos that they cover, of any size."""
    weights, bias = interpolate(rules, photos.shape[2:], mode="bilinear").split([3, 1], dim=1)
    return (weights * standardised(photos)).sum(dim=1) + bias[:, 0]
