"""Estimators that are fitted to a few field readings in closed form."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from plant3d.geometry.orchard.crown_traits import STATISTICS
from plant3d.models.lai.base import LaiNetwork, Trees, from_log_lai, log_lai
from plant3d.models.lai.canopy_fusion import CanopyFusion

SCATTERS = np.geomspace(0.012, 0.3, 10)  # a field reading is never better than a few per cent
LEAST_SPREAD = 0.02  # of a statistic; a few alike trees must not make the others look extreme


class _Regression(LaiNetwork):
    """Bayesian linear regression, averaged over the priors by how well each explains the readings."""

    middle: Tensor
    spread: Tensor
    weights: Tensor
    covariance: Tensor

    def __init__(self, terms: int) -> None:
        super().__init__()
        for name in ("middle", "spread", "weights"):
            self.register_buffer(name, torch.ones(terms) if name == "spread" else torch.zeros(terms))
        self.register_buffer("covariance", torch.zeros(terms, terms))  # in units of the readings' variance

    def terms(self, trees: Trees) -> tuple[Tensor, Tensor]:
        """(B,) the estimate before any reading, and (B, K) what may correct it, of which the first is 1."""
        raise NotImplementedError

    def priors(self) -> Iterator[tuple[float, Tensor]]:
        """Candidates for the readings' scatter, each with that of the (K,) weights."""
        raise NotImplementedError

    def forward(self, trees: Trees) -> Tensor:
        start, terms = self.terms(trees)
        return from_log_lai(start + (terms - self.middle) / self.spread @ self.weights)

    def predictive_spread(self, trees: Trees) -> Tensor:
        terms = (self.terms(trees)[1] - self.middle) / self.spread
        return (1 + (terms @ self.covariance * terms).sum(dim=1)).sqrt()

    def adapt(self, trees: Trees, lai: Tensor, fresh: bool) -> None:
        self.fit_leave_one_out(trees, lai)

    @torch.no_grad()
    def fit_leave_one_out(self, trees: Trees, lai: Tensor) -> Tensor:
        start, terms = self.terms(trees)
        self.middle[1:] = terms[:, 1:].mean(dim=0)
        self.spread[1:] = terms[:, 1:].std(dim=0, correction=0).clamp(min=LEAST_SPREAD)
        x, y = ((terms - self.middle) / self.spread).cpu().double(), (log_lai(lai) - start).cpu().double()
        scatter, scales = (torch.tensor(np.array(part)) for part in zip(*self.priors(), strict=True))
        variance = scatter[:, None].square()
        covariance = torch.linalg.inv(x.T @ x + torch.diag_embed(variance / scales.square()))
        weights = covariance @ (x.T @ y)
        residuals, free = y - weights @ x.T, 1 - (x @ covariance * x).sum(dim=-1)
        misfit = (residuals @ y) / variance[:, 0] + (len(y) - x.shape[1]) * variance[:, 0].log()
        evidence = -(misfit + scales.square().log().sum(dim=1) - covariance.logdet()) / 2
        belief = evidence.softmax(dim=0)
        self.weights.copy_(belief @ weights)
        self.covariance.copy_((belief[:, None, None] * covariance).sum(dim=0))
        # Leaving a tree out also takes away its say in which prior is believed.
        leave_one_out_nll = (residuals.square() / (variance * free) + (variance / free).log()) / 2
        errors = ((evidence[:, None] + leave_one_out_nll).softmax(dim=0) * residuals / free).sum(dim=0)
        return from_log_lai(log_lai(lai) - errors.to(lai))

    def optimizer(self, lr: float) -> None:
        return None


class Ridge(_Regression):
    """The baseline: a ridge regression on the crown's statistics."""

    def __init__(self) -> None:
        super().__init__(1 + len(STATISTICS))

    def terms(self, trees: Trees) -> tuple[Tensor, Tensor]:
        ones = torch.ones_like(trees["statistics"][:, :1])
        return 0 * ones[:, 0], torch.cat([ones, trees["statistics"]], dim=1)

    def priors(self) -> Iterator[tuple[float, Tensor]]:
        for scatter, scale in product(SCATTERS, np.geomspace(0.003, 0.2, 8)):
            yield scatter, torch.tensor([10.0, *[scale] * len(STATISTICS)], dtype=torch.float64)


class Calibrated(_Regression):
    """A pretrained `canopy_fusion`, corrected by its own features and the crown's statistics as readings demand."""

    inputs = CanopyFusion.inputs

    def __init__(self, width: int = 48) -> None:
        super().__init__(2 + len(STATISTICS) + width)
        self.pretrained = CanopyFusion(width).requires_grad_(False)

    def load_bundled(self, bundled: Callable[[], nn.Module]) -> None:
        self.pretrained = bundled().requires_grad_(False).to(self.weights.device)  # type: ignore[assignment]

    def terms(self, trees: Trees) -> tuple[Tensor, Tensor]:
        lai, features = self.pretrained.describe(trees)
        start = log_lai(lai)[:, None]
        return start[:, 0], torch.cat([torch.ones_like(start), start, trees["statistics"], features], dim=1)

    def priors(self) -> Iterator[tuple[float, Tensor]]:
        counts = torch.tensor([1, 1, len(STATISTICS), self.pretrained.width])
        for scatter, *scales in product(
            SCATTERS, (0.025, 0.12), (0.003, 0.009, 0.025, 0.06), (0.002, 0.006, 0.018)
        ):
            yield scatter, torch.tensor([10.0, *scales], dtype=torch.float64).repeat_interleave(counts)

    def fit_leave_one_out(self, trees: Trees, lai: Tensor) -> Tensor:
        self.pretrained.adapt(trees, lai, fresh=False)
        return super().fit_leave_one_out(trees, lai)
