"""GRNet (Xie et al., 2020) and the corn paper's multi-scale and offset-attention variants of it."""

from typing import Literal

import torch
from torch import Tensor, nn

from ... import ops
from ...errors import check_settings
from ..muon import Muon, muon_groups
from .base import GRIDDING_LOSS_SCALE, GRIDDING_LOSS_WEIGHT, CompletionNetwork
from .grnet_occupancy import cell_weights, occupancy, occupancy_loss, on_surface
from .grnet_points import CoarseSampler, PointRefiner
from .grnet_volume import VolumeNetwork
from .sizes import upsampling_factor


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
            are occupied.
        occupancy_threshold: If above 0, the grid is a logit with a loss of its own, and coarse points come from cells
            whose corners' probabilities sum to more than this.
        grid_only_share: The share of a run for which the grid trains alone, before the point layers join.
        offset_scale: Multiplies the point layers' offsets.
        optimizer: `adam` as published, or `muon`, which needs far fewer steps.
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
        gridding_loss_weight: float = GRIDDING_LOSS_WEIGHT,
        grid_bias: float = 0.0,
        occupancy_threshold: float = 0.0,
        grid_only_share: float = 0.0,
        offset_scale: float = 1.0,
        optimizer: Literal["adam", "muon"] = "adam",
    ) -> None:
        super().__init__()
        checks = [
            ("attention_modules", attention_modules, 0 <= attention_modules <= 4, "between 0 and 4"),
            ("grid_scale", grid_scale, grid_scale in (32, 64, 128), "32, 64 or 128"),
            ("width", width, width >= 2 and width % 2 == 0, "an even number from 2 up"),
            ("fusion_kernel", fusion_kernel, fusion_kernel in (1, 3), "1 or 3"),
            ("grid_extent", grid_extent, grid_extent > 0, "above 0"),
            ("input_points", input_points, input_points >= 1, "at least 1"),
            ("occupancy_threshold", occupancy_threshold, 0 <= occupancy_threshold < 8, "from 0 to below 8"),
            (
                "grid_only_share",
                grid_only_share,
                grid_only_share == 0 or (occupancy_threshold > 0 and 0 < grid_only_share <= 1),
                "0, or up to 1 with an occupancy_threshold",
            ),
            ("offset_scale", offset_scale, offset_scale > 0, "above 0"),
            ("coarse_points", coarse_points, coarse_points >= 2, "at least 2"),
            ("gridding_loss_weight", gridding_loss_weight, gridding_loss_weight >= 0, "0 or more"),
        ]
        check_settings("model", checks)
        self.grid_scale, self.grid_extent = grid_scale, grid_extent
        self.input_points, self.target_points = input_points, target_points
        self.gridding_loss_weight = gridding_loss_weight
        self.occupancy_threshold, self.grid_only_share = occupancy_threshold, grid_only_share
        self.offset_scale, self.optimizer_name = offset_scale, optimizer

        self.volume = VolumeNetwork(
            multiscale, grid_scale, width, fusion_kernel, grid_bias, occupancy_threshold > 0
        )
        self.sampler = CoarseSampler(grid_scale, coarse_points)
        self.refiner = PointRefiner(width, attention_modules, upsampling_factor(target_points, coarse_points))
        self.apply(_initialise)

    def stages(self, partial: Tensor) -> tuple[Tensor, Tensor]:
        """(B, N, 3) to the coarse (B, coarse_points, 3) and dense (B, target_points, 3) clouds."""
        return self._clouds(partial, *self._grids(partial))

    def forward(self, partial: Tensor) -> Tensor:
        return self.stages(partial)[1]

    def losses(self, partial: Tensor, complete: Tensor, step: int) -> dict[str, Tensor]:
        measured, predicted, maps = self._grids(partial)
        terms = {}
        if self.occupancy_threshold:
            terms["occupancy"] = occupancy_loss(predicted, occupancy(measured), complete / self.grid_extent)
        if not self.grid_only_share or self.spent_share > self.grid_only_share:
            coarse, dense = self._clouds(partial, measured, predicted, maps)
            terms["coarse_cd"] = ops.chamfer_distance(coarse, complete)
            terms["dense_cd"] = ops.chamfer_distance(dense, complete)
            if self.gridding_loss_weight:
                terms["gridding"] = ops.gridding_loss(dense, complete, GRIDDING_LOSS_SCALE)
        weights = {"gridding": self.gridding_loss_weight}
        return {"loss": torch.stack([weights.get(k, 1) * term for k, term in terms.items()]).sum(), **terms}

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        if self.optimizer_name == "adam":
            return super().optimizer(lr)
        # Orthogonalising the bottleneck's large matrices would take longer than the step itself.
        return Muon(muon_groups(self, spared="bottleneck"), lr)

    def _grids(self, partial: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The input's grid, the predicted one, and the decoder's feature maps."""
        measured = ops.gridding(partial / self.grid_extent, self.grid_scale)
        predicted, maps = self.volume(measured)
        return measured, predicted, maps

    def _clouds(
        self, partial: Tensor, measured: Tensor, predicted: Tensor, maps: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        partial, spread = partial / self.grid_extent, partial.new_full((), self.offset_scale)
        if threshold := self.occupancy_threshold:
            predicted, measured = predicted.sigmoid(), occupancy(measured)
            coarse = self.sampler(predicted, partial, cell_weights(predicted, measured, threshold))
            # A guess stays one point: splitting it would multiply its error.
            spread = spread * on_surface(coarse, predicted, measured, threshold)[..., None, None]
        else:
            coarse = self.sampler(predicted, partial)
        dense = (coarse[:, :, None] + spread * self.refiner(coarse, maps)).flatten(1, 2)
        return coarse * self.grid_extent, dense * self.grid_extent


def _initialise(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv3d | nn.ConvTranspose3d):
        nn.init.kaiming_normal_(layer.weight)
    elif isinstance(layer, nn.Linear):
        nn.init.normal_(layer.weight, std=0.01)
    else:
        return
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
