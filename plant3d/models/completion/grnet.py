"""GRNet (Xie et al., 2020) and the corn paper's multi-scale and offset-attention variants of it."""

from torch import Tensor, nn

from ... import ops
from ...errors import check_settings
from .base import CompletionNetwork
from .grnet_points import CoarseSampler, PointRefiner
from .grnet_volume import VolumeNetwork
from .sizes import upsampling_factor

GRIDDING_LOSS_SCALE = 128


class GRNet(CompletionNetwork):
    """Grids a partial cloud, completes the grid, draws coarse points from it and splits each into several.

    The defaults are MSGRNet+OA, with 61,073,674 parameters. `multiscale=False, attention_modules=0` is
    GRNet, with 76,707,626.

    Args:
        multiscale: Five multi-scale encoder blocks instead of GRNet's four plain ones.
        attention_modules: Offset-attention modules among the point layers, 0 to 4.
        grid_scale: Vertices along each side of the grid: 32, 64 or 128.
        width: Channels of the first encoder block. Every other layer scales with it.
        fusion_kernel: Side of the convolution that fuses a multi-scale block's three branches: 1 or 3.
        grid_extent: Half the side of the cube that the grid covers, in the plant's frame.
        input_points: Points in each partial cloud.
        coarse_points: Points drawn from the completed grid and the input.
        target_points: Points in the output and in the loss's target; a multiple of `coarse_points`.
        gridding_loss_weight: Weight of the dense cloud's gridding loss, beside the two Chamfer distances.
        grid_bias: Where the predicted grid starts, in standard deviations. At the published 0, half the voxels
            are occupied. At -1 short runs get going sooner; at -3 the last ReLU tends to stay dead.
    """

    def __init__(
        self,
        multiscale: bool = True,
        attention_modules: int = 2,
        grid_scale: int = 64,
        width: int = 32,
        fusion_kernel: int = 3,
        grid_extent: float = 1.0,
        input_points: int = 2048,
        coarse_points: int = 2048,
        target_points: int = 16384,
        gridding_loss_weight: float = 0.1,
        grid_bias: float = 0.0,
    ) -> None:
        super().__init__()
        checks = [
            ("attention_modules", attention_modules, 0 <= attention_modules <= 4, "between 0 and 4"),
            ("grid_scale", grid_scale, grid_scale in (32, 64, 128), "32, 64 or 128"),
            ("width", width, width >= 2 and width % 2 == 0, "an even number from 2 up"),
            ("fusion_kernel", fusion_kernel, fusion_kernel in (1, 3), "1 or 3"),
            ("grid_extent", grid_extent, grid_extent > 0, "above 0"),
            ("input_points", input_points, input_points >= 1, "at least 1"),
            ("coarse_points", coarse_points, coarse_points >= 2, "at least 2"),
            ("gridding_loss_weight", gridding_loss_weight, gridding_loss_weight >= 0, "0 or more"),
        ]
        check_settings("model", checks)
        self.grid_scale, self.grid_extent = grid_scale, grid_extent
        self.input_points, self.target_points = input_points, target_points
        self.gridding_loss_weight = gridding_loss_weight

        self.volume = VolumeNetwork(multiscale, grid_scale, width, fusion_kernel, grid_bias)
        self.sampler = CoarseSampler(grid_scale, coarse_points)
        self.refiner = PointRefiner(width, attention_modules, upsampling_factor(target_points, coarse_points))
        self.apply(_initialise)

    def stages(self, partial: Tensor) -> tuple[Tensor, Tensor]:
        """(B, N, 3) to the coarse (B, coarse_points, 3) and dense (B, target_points, 3) clouds."""
        partial = partial / self.grid_extent
        grid, maps = self.volume(ops.gridding(partial, self.grid_scale))
        coarse = self.sampler(grid, partial)
        dense = (coarse[:, :, None] + self.refiner(coarse, maps)).flatten(1, 2)
        return coarse * self.grid_extent, dense * self.grid_extent

    def forward(self, partial: Tensor) -> Tensor:
        return self.stages(partial)[1]

    def losses(self, partial: Tensor, complete: Tensor, step: int) -> dict[str, Tensor]:
        coarse, dense = self.stages(partial)
        terms = {
            "coarse_cd": ops.chamfer_distance(coarse, complete),
            "dense_cd": ops.chamfer_distance(dense, complete),
        }
        loss = terms["coarse_cd"] + terms["dense_cd"]
        if self.gridding_loss_weight:
            terms["gridding"] = ops.gridding_loss(dense, complete, GRIDDING_LOSS_SCALE)
            loss = loss + self.gridding_loss_weight * terms["gridding"]
        return {"loss": loss, **terms}


def _initialise(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv3d | nn.ConvTranspose3d):
        nn.init.kaiming_normal_(layer.weight)
    elif isinstance(layer, nn.Linear):
        nn.init.normal_(layer.weight, std=0.01)
    else:
        return
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
