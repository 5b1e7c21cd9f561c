"""VoVNet-27-slim, the citrus paper's network for a tree's image."""

import torch
from torch import Tensor, nn

from plant3d.errors import InputError
from plant3d.models.blocks.convolutions import convolution

OWN_BACKBONE = "vovnet27_slim"
STAGES = ((64, 128), (80, 256), (96, 384), (112, 512))  # the chain's and the output's widths, at width 64
CHAIN = 5


class OneShotAggregation(nn.Module):
    """A chain of convolutions, whose outputs are all joined once, at the end."""

    def __init__(self, inputs: int, chained: int, outputs: int) -> None:
        super().__init__()
        self.chain = nn.ModuleList(
            convolution(chained if link else inputs, chained, 3, activation=nn.ReLU) for link in range(CHAIN)
        )
        self.join = convolution(inputs + CHAIN * chained, outputs, activation=nn.ReLU)

    def forward(self, features: Tensor) -> Tensor:
        found = [features]
        for link in self.chain:
            found.append(link(found[-1]))
        return self.join(torch.cat(found, dim=1))


class ImageEncoder(nn.Module):
    """(B, 3, S, S) bytes to (B, 8 × width) features, by VoVNet or by any of timm's networks."""

    def __init__(self, width: int = 64, backbone: str = OWN_BACKBONE) -> None:
        super().__init__()
        self.outputs = 8 * width
        self.backbone = _vovnet(width) if backbone == OWN_BACKBONE else _timm(backbone, self.outputs)

    def forward(self, images: Tensor) -> Tensor:
        return self.backbone(((images.float() - 114) / 58).contiguous(memory_format=torch.channels_last))

    def load_pretrained(self, name: str) -> None:
        """Take ImageNet's weights from the model hub, for all but the last layer."""
        if name == OWN_BACKBONE:
            raise InputError("No weights of VoVNet-27-slim were published. Choose another --model.backbone.")
        try:
            self.backbone.load_state_dict(_timm(name, self.outputs, pretrained=True).state_dict())
        except OSError as error:
            raise InputError(f"The weights of {name} cannot be downloaded: {error}") from error


def _vovnet(width: int) -> nn.Sequential:
    stem = ((3, width, 2), (width, width, 1), (width, 2 * width, 2))
    layers: list[nn.Module] = [convolution(i, o, 3, stride, nn.ReLU) for i, o, stride in stem]
    inputs = 2 * width
    for number, sizes in enumerate(STAGES):
        chained, outputs = (size * width // 64 for size in sizes)
        layers += [nn.MaxPool2d(3, 2, ceil_mode=True)] * (number > 0)
        layers.append(OneShotAggregation(inputs, chained, outputs))
        inputs = outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def _timm(name: str, outputs: int, pretrained: bool = False) -> nn.Module:
    import timm

    # A name with a prefix such as hf-hub: would let a checkpoint's settings start a download.
    if ":" in name or not timm.is_model(name):
        raise InputError(f"timm has no network called {name!r}. Choose one from timm.list_models().")
    try:
        return timm.create_model(name, pretrained=pretrained, num_classes=outputs)
    except RuntimeError as error:
        raise InputError(f"timm cannot build {name}: {error}") from error
