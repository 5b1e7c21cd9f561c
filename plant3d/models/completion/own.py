"""A user's own completion network."""

from torch import Tensor, nn

from plant3d import ops
from plant3d.models.adapter import Adapter
from plant3d.models.completion.base import GRIDDING_LOSS_SCALE, GRIDDING_LOSS_WEIGHT, CompletionNetwork


class OwnCompletion(Adapter, CompletionNetwork):
    """Any module from (B, N, 3) to (B, M, 3). It may state its `input_points` and `target_points`."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        self.input_points = getattr(module, "input_points", 2048)
        self.target_points = getattr(module, "target_points", 16384)

    def forward(self, partial: Tensor) -> Tensor:
        return self.checked(self.module(partial), len(partial), "points", 3)

    def losses(self, partial: Tensor, complete: Tensor, step: int) -> dict[str, Tensor]:
        if own := self.own_losses(partial, complete, step):
            return own
        dense = self(partial)
        cd, gridding = (
            ops.chamfer_distance(dense, complete),
            ops.gridding_loss(dense, complete, GRIDDING_LOSS_SCALE),
        )
        return {"loss": cd + GRIDDING_LOSS_WEIGHT * gridding, "dense_cd": cd, "gridding": gridding}
