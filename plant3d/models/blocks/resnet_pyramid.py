"""A feature pyramid on the first three stages of a ResNet-18."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from plant3d.models.blocks.convolutions import convolution, standardised
from plant3d.models.muon import Muon, muon_groups

BACKBONE, STRIDE = "resnet18.a1_in1k", 4
BACKBONE_RATE = 0.25


class ResNetPyramid(nn.Module):
    """A subclass adds its head, whose last layer is called `output`. The stem counts with the first frozen stage."""

    def __init__(self, width: int, frozen_stages: int) -> None:
        super().__init__()
        self.backbone = resnet_stages(pretrained=False)
        for stage in [["conv1", "bn1", "layer1"], ["layer2"], ["layer3"]][:frozen_stages]:
            for name in stage:
                self.backbone.get_submodule(name).requires_grad_(False)
        self.laterals = nn.ModuleList(convolution(channels, width) for channels in (64, 128, 256))
        self.merges = nn.ModuleList(convolution(width, width, 3) for _ in range(3))

    def load_pretrained(self) -> None:
        """Download ImageNet's weights into the backbone."""
        self.backbone.load_state_dict(resnet_stages(pretrained=True).state_dict())

    def features(self, images: Tensor) -> Tensor:
        """(B, width, H, W) from (B, 3, 4 H, 4 W) values up to 255."""
        maps = self.backbone(standardised(images))
        merged = self.merges[2](self.laterals[2](maps[2]))
        for level in (1, 0):
            merged = self.merges[level](
                self.laterals[level](maps[level]) + interpolate(merged, maps[level].shape[2:])
            )
        return merged

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        return fine_tuning_optimizer(self, lr)


def fine_tuning_optimizer(network: nn.Module, lr: float) -> torch.optim.Optimizer:
    """Muon for the new layers, and Adam at a lower rate for the `backbone`."""
    head = nn.ModuleDict({name: part for name, part in network.named_children() if name != "backbone"})
    tuned = [weights for weights in network.get_submodule("backbone").parameters() if weights.requires_grad]
    return Muon([*muon_groups(head), {"params": tuned, "lr": BACKBONE_RATE * lr}], lr)


def resnet_stages(pretrained: bool) -> nn.Module:
    """Gives maps of 64, 128 and 256 channels, at strides of 4, 8 and 16."""
    import timm  # slow to import

    return timm.create_model(BACKBONE, pretrained=pretrained, features_only=True, out_indices=(1, 2, 3))
