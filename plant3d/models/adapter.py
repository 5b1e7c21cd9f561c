"""What the adapters of users' own networks share."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from plant3d.errors import InputError
from plant3d.models.registry import network_name, uncompiled


class Adapter:
    """Gives any `module` a task's interface. Whatever the module defines itself outranks the paper's way."""

    module: nn.Module
    parameters: Callable[..., Any]

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        own = getattr(self.module, "optimizer", None)
        return own(lr) if callable(own) else torch.optim.Adam(self.parameters(), lr)

    def own_losses(self, inputs: Any, targets: Tensor, step: int = 0) -> dict[str, Tensor] | None:
        """From its `losses(inputs, targets)`, which may also take the step, or its `loss(outputs, targets)`."""
        module = uncompiled(self.module)
        if callable(losses := getattr(module, "losses", None)):
            found = losses(*(inputs, targets, step)[: len(inspect.signature(losses).parameters)])
        elif callable(loss := getattr(module, "loss", None)):
            found = loss(self.module(inputs), targets)
        else:
            return None
        return found if isinstance(found, dict) else {"loss": found}

    def checked(self, output: Any, *shape: int | str) -> Tensor:
        """The module's output, if it has this shape. A name stands for any size."""
        found = tuple(output.shape) if isinstance(output, Tensor) else ()
        if len(found) != len(shape) or any(
            s != n for s, n in zip(shape, found, strict=True) if isinstance(s, int)
        ):
            raise InputError(
                f"The network {network_name(self.module)} must return a tensor of shape "
                f"({', '.join(map(str, shape))}), not {found or type(output).__name__}."
            )
        return output


def adapted[Interface: nn.Module](
    network: nn.Module,
    interface: type[Interface],
    adapter: Callable[[nn.Module], Interface],
) -> Interface:
    """The network itself, if it has the task's interface already."""
    return network if isinstance(uncompiled(network), interface) else adapter(network)  # type: ignore[return-value]
