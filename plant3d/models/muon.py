"""Muon for a network's hidden matrices and Adam for the rest, as one optimiser.

torch's own Muon takes matrices only and works in bfloat16, which most laptop processors emulate slowly.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
THIN = 7


class Muon(torch.optim.Optimizer):
    """Updates are scaled to the size of Adam's, so that one learning rate serves both kinds of parameter."""

    def __init__(
        self, matrices: Sequence[Tensor], others: Sequence[Tensor], lr: float, decay: float = 0.02
    ) -> None:
        groups = [{"params": matrices, "orthogonal": True}, {"params": others, "orthogonal": False}]
        super().__init__(groups, {"lr": lr, "decay": decay})

    @classmethod
    def over(cls, network: nn.Module, lr: float, decay: float = 0.02) -> Self:
        """For any network: its thin first and last layers, and whatever is called `output`, are left to Adam."""
        groups: dict[bool, list[Tensor]] = {True: [], False: []}
        for name, p in network.named_parameters():
            if p.requires_grad:
                groups[p.ndim > 1 and min(p.shape[:2]) > THIN and "output" not in name].append(p)
        return cls(groups[True], groups[False], lr, decay)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            parameters = [p for p in group["params"] if p.grad is not None]
            if group["orthogonal"]:
                self._orthogonal_step(parameters, group["lr"], group["decay"])
            else:
                self._adam_step(parameters, group["lr"])
        return loss

    def _orthogonal_step(self, parameters: list[Any], lr: float, decay: float) -> None:
        by_shape = defaultdict(list)
        for p in parameters:
            momentum = self.state[p].setdefault("momentum", torch.zeros_like(p)).lerp_(p.grad, 0.05)
            direction = p.grad.lerp(momentum, 0.95).flatten(
                1
            )  # a convolution is a matrix with a row a filter
            by_shape[direction.shape].append((p, direction))
        for shape, pairs in by_shape.items():
            updates = _orthogonalise(torch.stack([direction for _, direction in pairs]))
            for (p, _), update in zip(pairs, updates, strict=True):
                p.mul_(1 - lr * decay).sub_(update.view(p.shape), alpha=lr * 0.2 * max(shape) ** 0.5)

    def _adam_step(self, parameters: list[Any], lr: float) -> None:
        for p in parameters:
            state = self.state[p]
            if not state:
                state.update(step=0, mean=torch.zeros_like(p), square=torch.zeros_like(p))
            state["step"] += 1
            mean = state["mean"].lerp_(p.grad, 0.1)
            square = state["square"].lerp_(p.grad.square(), 0.01) / (1 - 0.99 ** state["step"])
            p.addcdiv_(mean, square.sqrt_().add_(1e-8), value=-lr / (1 - 0.9 ** state["step"]))


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Bring every singular value of the (B, R, C) matrices near 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x
