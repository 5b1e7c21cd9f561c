"""What every estimator of leaf area index offers."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

Trees = dict[str, Tensor]
Normalisation = Literal["minmax", "shared", "none"]
OFFSET = 2.0


def log_lai(lai: Tensor, offset: float = OFFSET) -> Tensor:
    """A scale on which errors are about equally large for sparse and dense crowns."""
    return (lai.clamp(min=0) + offset).log()


def from_log_lai(value: Tensor) -> Tensor:
    return (value.exp() - OFFSET).clamp(min=0)


class LaiNetwork(nn.Module):
    """Takes a batch of trees, as the tensors that `inputs` names, to their LAI (B,).

    Every batch has `statistics` (B, 14), of which the counts are relative to the survey's point density. The others
    are `image` (B, 3, S, S) bytes; `points` (B, N, 6) as XYZRGB; and `surroundings` (B, N, 12).

    Attributes:
        image_size, input_points, normalisation: How `image` and `points` are to be prepared.
    """

    inputs: tuple[str, ...] = ()
    image_size: int = 0
    input_points: int = 0
    normalisation: Normalisation = "minmax"

    def load_bundled(self, bundled: Callable[[], nn.Module]) -> None:
        """Take on the bundled network's weights, if this estimator builds on them."""

    def adapt(self, trees: Trees, lai: Tensor, fresh: bool) -> None:
        """Set, before training, whatever follows directly from the training trees."""

    def fit_leave_one_out(self, trees: Trees, lai: Tensor) -> Tensor | None:
        """If this estimator needs no validation, fit these trees, and return their leave-one-out LAIs."""
        return None

    def predictive_spread(self, trees: Trees) -> Tensor:
        """(B,) how many times larger than usual each tree's error is expected to be."""
        return torch.ones_like(trees["statistics"][:, 0])

    def optimizer(self, lr: float) -> torch.optim.Optimizer | None:
        return torch.optim.Adam(self.parameters(), lr=lr, fused=True)
