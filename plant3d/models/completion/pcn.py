"""PCN, the Point Completion Network (Yuan et al., 2018)."""

from bisect import bisect_right

import torch
from torch import Tensor

from plant3d.models.blocks.mlp import append_global, max_pool, point_mlp
from plant3d.models.completion.base import CompletionNetwork
from plant3d.models.completion.sizes import upsampling_factor
from plant3d.ops import chamfer_distance

PATCH_SIDE = 4
PATCH_REACH = 0.05
FINE_WEIGHTS = (0.01, 0.1, 0.5, 1.0)
FINE_WEIGHT_STEPS = (10_000, 20_000, 50_000)


class PCN(CompletionNetwork):
    """Encodes a plant as one vector, decodes coarse points from it, and unfolds a patch round each.

    Args:
        width: Base width; the global vector has 16 times as many channels.
        input_points: Points in each partial cloud.
        target_points: Points in each complete cloud and in the output; a multiple of 16.
    """

    patch: Tensor

    def __init__(self, width: int = 64, input_points: int = 2048, target_points: int = 16384) -> None:
        super().__init__()
        self.input_points, self.target_points = input_points, target_points
        coarse_points = upsampling_factor(target_points, PATCH_SIDE**2)
        code_width = 16 * width
        self.encode_points = point_mlp(3, 2 * width, 4 * width, batch_norm=True)
        self.encode_shape = point_mlp(8 * width, 8 * width, code_width, batch_norm=True)
        self.decode_coarse = point_mlp(code_width, code_width, code_width, 3 * coarse_points)
        self.fold = point_mlp(2 + 3 + code_width, 8 * width, 8 * width, 3, batch_norm=True)
        ticks = torch.linspace(-PATCH_REACH, PATCH_REACH, PATCH_SIDE)
        self.register_buffer("patch", torch.cartesian_prod(ticks, ticks), persistent=False)

    def forward(self, partial: Tensor) -> Tensor:
        return self._coarse_and_fine(partial)[1]

    def losses(self, partial: Tensor, complete: Tensor, step: int) -> dict[str, Tensor]:
        coarse, fine = (
            chamfer_distance(cloud, complete, squared=False) for cloud in self._coarse_and_fine(partial)
        )
        fine_weight = FINE_WEIGHTS[bisect_right(FINE_WEIGHT_STEPS, step)]
        return {"loss": coarse + fine_weight * fine, "coarse": coarse, "fine": fine}

    def _coarse_and_fine(self, partial: Tensor) -> tuple[Tensor, Tensor]:
        features = self.encode_points(partial)
        code = max_pool(self.encode_shape(append_global(features, max_pool(features))))
        coarse = self.decode_coarse(code).unflatten(-1, (-1, 3)).to(partial.dtype)
        centres = coarse.repeat_interleave(len(self.patch), dim=1)
        patches = self.patch.repeat(*coarse.shape[:2], 1)
        return coarse, centres + self.fold(append_global(torch.cat([patches, centres], dim=-1), code))
