"""What the completion task and predictor ask of every network."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

GRIDDING_LOSS_SCALE, GRIDDING_LOSS_WEIGHT = 128, 0.1
NEAR_COPY = 0.006  # of the plant's size: a point this close to a measured one adds nothing


class Proposal(NamedTuple):
    """What a network makes of one plant.

    Attributes:
        points: (M, 3).
        confidence: (M,) the chance that each lies within 1% of the true surface, if the network knows it.
        missing: (C, 4) places, each with the area that is expected to be missing there, also where it is too
            doubtful to draw.
    """

    points: Tensor
    confidence: Tensor | None = None
    missing: Tensor | None = None


class CompletionNetwork(nn.Module, ABC):
    """Maps partial plants to complete ones, in the plant's frame.

    In that frame the stem is the z axis and the partial plant's longest side is 1, so that most points lie
    within ±0.5 and nearly all within ±1. Constructor arguments are plain keyword values with the published
    size as their defaults: they become `--model.*` settings and are stored in checkpoints.

    Attributes:
        input_points: Points in each partial cloud that the network is given.
        target_points: Points in each complete cloud that its loss is given.
        spent_share: How much of the run is over, for a network that trains in phases. The task keeps it current.
    """

    input_points: int
    target_points: int
    spent_share: float = 1.0

    @abstractmethod
    def forward(self, partial: Tensor) -> Tensor:
        """(B, input_points, 3) to (B, M, 3). Deterministic in eval mode, whatever the global seed."""

    @abstractmethod
    def losses(self, partial: Tensor, complete: Tensor, step: int) -> dict[str, Tensor]:
        """Scalars to log at optimiser step `step`; the one named `loss` is minimised.

        Args:
            partial: (B, input_points, 3), in random order.
            complete: (B, target_points, 3), in random order.
            step: Optimiser steps taken so far.
        """

    def propose(self, partial: Tensor) -> Proposal:
        """From one plant's (input_points, 3)."""
        return Proposal(self(partial[None])[0])

    def one_pass(self, partial: Tensor) -> object:
        """The work on (B, input_points, 3) whose operations are counted when networks are compared."""
        return self(partial)

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        """Adam with the corn paper's betas, unless the network's own description differs."""
        return torch.optim.Adam(self.parameters(), lr=lr, betas=(0.9, 0.999), fused=True)
