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
            if not parameters:
                continue
            if group["orthogonal"]:
                self._orthogonal_step(parameters, group["lr"], group["decay"], group.get("momentum", 0.95))
            else:
                self._adam_step(parameters, group["lr"], group.get("momentum", 0.9))
        return loss

    def _orthogonal_step(self, parameters: list[Any], lr: float, decay: float, beta: float) -> None:
        gradients, momenta = [p.grad for p in parameters], self._kept(parameters, "momentum")
        torch._foreach_lerp_(momenta, gradients, 1 - beta)
        torch._foreach_mul_(parameters, 1 - lr * decay)
        by_shape = defaultdict(list)
        for p, direction in zip(parameters, torch._foreach_lerp(gradients, momenta, beta), strict=True):
            # A convolution is a matrix with a row for each filter.
            by_shape[len(p), p.numel() // len(p)].append((p, direction.flatten(1)))
        for shape, pairs in by_shape.items():
            members, directions = zip(*pairs, strict=True)
            updates = _orthogonalise(torch.stack(directions))
            steps = [update.view(p.shape) for p, update in zip(members, updates, strict=True)]
            torch._foreach_sub_(members, steps, alpha=lr * 0.2 * max(shape) ** 0.5)

    def _adam_step(self, parameters: list[Any], lr: float, beta: float) -> None:
        gradients: list[Any] = [p.grad for p in parameters]
        means, squares = self._kept(parameters, "mean"), self._kept(parameters, "square")
        for p in parameters:
            self.state[p]["step"] = self.state[p].get("step", 0) + 1
        steps = [self.state[p]["step"] for p in parameters]
        torch._foreach_lerp_(means, gradients, 1 - beta)
        torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 0.01)
        spreads = torch._foreach_div(squares, [1 - 0.99**step for step in steps])
        torch._foreach_sqrt_(spreads)
        torch._foreach_add_(spreads, 1e-8)
        torch._foreach_addcdiv_(parameters, means, spreads, [-lr / (1 - beta**step) for step in steps])

    def _kept(self, parameters: list[Any], name: str) -> list[Tensor]:
        """Each parameter's running mean of this name, which starts at zero."""
        for p in parameters:
            if name not in self.state[p]:
                self.state[p][name] = torch.zeros_like(p)
        return [self.state[p][name] for p in parameters]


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
