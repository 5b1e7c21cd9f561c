"""A user's own estimator of leaf area index."""

from torch import Tensor, nn

from plant3d.models.adapter import Adapter
from plant3d.models.lai.base import LaiNetwork, Trees


class OwnEstimator(Adapter, LaiNetwork):
    """Any module from a batch of trees to their LAI, (B,) or (B, 1).

    It names what it takes in `inputs`, by default `("points",)`. One input comes as a tensor, several as a dictionary.
    Images are floats from 0 to 1. It may also state its `image_size`, `input_points` and `normalisation`.
    """

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        self.inputs = tuple(getattr(module, "inputs", ("points",)))
        self.image_size, self.input_points = (
            getattr(module, "image_size", 224),
            getattr(module, "input_points", 2048),
        )
        self.normalisation = getattr(module, "normalisation", "minmax")

    def arguments(self, trees: Trees) -> Trees | Tensor:
        given = {name: trees[name] for name in self.inputs}
        given = {name: v.float() if v.is_floating_point() else v / 255 for name, v in given.items()}
        return given if len(given) > 1 else given[self.inputs[0]]

    def forward(self, trees: Trees) -> Tensor:
        lai = self.module(self.arguments(trees))
        return self.checked(lai.squeeze(1) if getattr(lai, "ndim", 0) == 2 else lai, "trees")
