"""How well leaf area index was estimated."""

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from plant3d.metrics.regression import lai_scores


class LaiScores(Metric):
    """The citrus paper's `mae`, `mse` and `r2`."""

    full_state_update = False
    pairs: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("pairs", [], dist_reduce_fx="cat")

    def update(self, estimate: Tensor, reading: Tensor) -> None:
        """Both (B,)."""
        self.pairs.append(torch.stack([estimate.detach().flatten(), reading.flatten()], dim=1).float())

    def compute(self) -> dict[str, Tensor]:
        scores = lai_scores(*dim_zero_cat(self.pairs).cpu().double().numpy().T)
        return {name: torch.tensor(float(value)) for name, value in scores.items()}
