"""Randomness for networks that must still predict the same thing every time."""

import torch
from torch import Tensor


class Noise:
    """Draws from the global generator, or, if `repeatable`, from a private one with a fixed seed.

    Repeatable draws are made on the CPU and shared by the whole batch, so that a cloud gets the same ones on
    any device and in any company. Results take the device and type of `like`, whose first axis is the batch.
    """

    def __init__(self, like: Tensor, *, repeatable: bool) -> None:
        self.like = like
        self.generator = torch.Generator().manual_seed(0) if repeatable else None

    def normal(self, *shape: int) -> Tensor:
        """(B, *shape) standard normal values."""
        if self.generator is None:
            return self.like.new_empty(len(self.like), *shape).normal_()
        draws = torch.randn(shape, generator=self.generator, device="cpu")
        return draws.to(self.like).expand(len(self.like), *shape)

    def permutation(self, count: int) -> Tensor:
        """(count,) indices in random order."""
        return torch.randperm(count, generator=self.generator, device="cpu").to(self.like.device)
