"""A user's own network for organ labels."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from plant3d.errors import InputError
from plant3d.models.adapter import Adapter


class OwnLabeller(Adapter, nn.Module):
    """Any module from (B, N, 3) points to (B, N, K) logits: of the stem, and of up to K - 1 leaves in any order."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        self.input_points: int = getattr(module, "input_points", 2048)

    def forward(self, points: Tensor) -> Tensor:
        return self.checked(self.module(points), *points.shape[:2], "organs")

    def one_pass(self, points: Tensor) -> object:
        return self(points)

    def losses(self, points: Tensor, organ: Tensor) -> dict[str, Tensor]:
        """Cross-entropy, once the Hungarian method has matched leaves to outputs. Foreign points are left out."""
        if own := self.own_losses(points, organ):
            return own
        logits = self(points)
        matched = torch.stack([_matched(*plant) for plant in zip(logits.detach(), organ.long(), strict=True)])
        return {"loss": cross_entropy(logits.mT, matched.clamp(min=-1), ignore_index=-1)}


def _matched(logits: Tensor, organ: Tensor) -> Tensor:
    """(N,) labels, with each leaf under the number of the output that fits it best."""
    leaves, on_leaf = organ[organ > 0].unique(return_inverse=True)
    if len(leaves) >= logits.shape[1]:
        raise InputError(f"A plant has {len(leaves)} leaves, and the network only {logits.shape[1]} outputs.")
    if not len(leaves):
        return organ
    fit = one_hot(on_leaf).T.float() @ logits[organ > 0].float().log_softmax(dim=1)[:, 1:]
    outputs = organ.new_tensor(linear_sum_assignment(fit.nan_to_num().cpu().numpy(), maximize=True)[1] + 1)
    return organ.masked_scatter(organ > 0, outputs[on_leaf])
