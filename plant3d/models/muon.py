"""Muon for a network's hidden matrices and Adam for the rest, as one optimiser.

torch's own Muon takes matrices only and works in bfloat16, which most laptop processors emulate slowly.
"""

from collections import defaultdict
from typing import Any, Self

import torch
from torch import Tensor, nn

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """Updates are scaled to the size of Adam's, so that one learning rate serves both kinds of parameter."""

    def __init__(self, groups: list[dict[str, Any]], lr: float, decay: float = 0.02) -> None:
        """Each group says whether it is `orthogonal`, and may have its own `lr` and `momentum`."""
        super().__init__(groups, {"lr": lr, "decay": decay, "orthogonal": False})

    @classmethod
    def over(cls, network: nn.Module, lr: float, decay: float = 0.02) -> Self:
        return cls(muon_groups(network), lr, decay)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            parameters = [p for p in group["params"] if p.grad is not None]
            if group["orthogonal"]:
                self._orthogonal_step(parameters, group["lr"], group["decay"], group.get("momentum", 0.95))
            else:
                self._adam_step(parameters, group["lr"], group.get("momentum", 0.9))
        return loss

    def _orthogonal_step(self, parameters: list[Any], lr: float, decay: float, beta: float) -> None:
        by_shape = defaultdict(list)
        for p in parameters:
            momentum = self.state[p].setdefault("momentum", torch.zeros_like(p)).lerp_(p.grad, 1 - beta)
            # A convolution is a matrix with a row for each filter.
            direction = p.grad.lerp(momentum, beta).flatten(1)
            by_shape[direction.shape].append((p, direction))
        for shape, pairs in by_shape.items():
            updates = _orthogonalise(torch.stack([direction for _, direction in pairs]))
            for (p, _), update in zip(pairs, updates, strict=True):
                p.mul_(1 - lr * decay).sub_(update.view(p.shape), alpha=lr * 0.2 * max(shape) ** 0.5)

    def _adam_step(self, parameters: list[Any], lr: float, beta: float) -> None:
        for p in parameters:
            state = self.state[p]
            if not state:
                state.update(step=0, mean=torch.zeros_like(p), square=torch.zeros_like(p))
            state["step"] += 1
            mean = state["mean"].lerp_(p.grad, 1 - beta)
            square = state["square"].lerp_(p.grad.square(), 0.01) / (1 - 0.99 ** state["step"])
            p.addcdiv_(mean, square.sqrt_().add_(1e-8), value=-lr / (1 - beta ** state["step"]))


def muon_groups(
    network: nn.Module, thinnest: int = 8, spared: str = "output", **options: float
) -> list[dict[str, Any]]:
    """The hidden matrices, and the rest: vectors, layers thinner than `thinnest`, and those named `spared`."""
    groups: dict[bool, list[Tensor]] = {True: [], False: []}
    for name, p in network.named_parameters():
        if p.requires_grad:
            groups[p.ndim > 1 and min(p.shape[:2]) >= thinnest and spared not in name].append(p)
    return [
        {"params": members, "orthogonal": orthogonal, **options} for orthogonal, members in groups.items()
    ]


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
