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
        self.backbone = _resnet(pretrained=False)
        for stage in [["conv1", "bn1", "layer1"], ["layer2"], ["layer3"]][:frozen_stages]:
            for name in stage:
                self.backbone.get_submodule(name).requires_grad_(False)
        self.laterals = nn.ModuleList(convolution(channels, width) for channels in (64, 128, 256))
        self.merges = nn.ModuleList(convolution(width, width, 3) for _ in range(3))

    def load_pretrained(self) -> None:
        """Download ImageNet's weights into the backbone."""
        self.backbone.load_state_dict(_resnet(pretrained=True).state_dict())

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
        head = nn.ModuleDict({name: part for name, part in self.named_children() if name != "backbone"})
        tuned = [weights for weights in self.backbone.parameters() if weights.requires_grad]
        return Muon([*muon_groups(head), {"params": tuned, "lr": BACKBONE_RATE * lr}], lr)


def _resnet(pretrained: bool) -> nn.Module:
    import timm  # slow to import

    return timm.create_model(BACKBONE, pretrained=pretrained, features_only=True, out_indices=(1, 2, 3))
