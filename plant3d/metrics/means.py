"""Scores that are means over samples."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchmetrics import Metric


class SampleMeans(Metric):
    """The mean of each of the `names`, over the samples for which it is not NaN."""

    full_state_update = False
    totals: Tensor
    counts: Tensor

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.names = tuple(names)
        for state in ("totals", "counts"):
            self.add_state(state, torch.zeros(len(names)), dist_reduce_fx="sum")

    def add(self, scores: Tensor) -> None:
        """(B, names) scores."""
        self.totals += scores.nansum(dim=0).to(self.totals)
        self.counts += (~scores.isnan()).sum(dim=0).to(self.counts)

    def compute(self) -> Tensor | dict[str, Tensor]:
        """A scalar if there is one name, and otherwise one for each."""
        means = self.totals / self.counts
        return means[0] if len(means) == 1 else dict(zip(self.names, means, strict=True))
