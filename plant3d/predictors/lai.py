"""Estimating trees' leaf area index, with an interval."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from PIL import Image
from scipy.special import chdtri, ndtri
from torch import Tensor

from plant3d.errors import InputError
from plant3d.geometry.orchard.crown_traits import (
    COUNTED_FEATURES,
    COUNTED_STATISTICS,
    FEWEST_POINTS,
    STATISTICS,
    CrownShape,
    crown_features,
)
from plant3d.geometry.sampling import random_subset
from plant3d.models.adapter import adapted
from plant3d.models.lai.base import LaiNetwork, Normalisation, Trees, from_log_lai, log_lai
from plant3d.models.lai.own import OwnEstimator
from plant3d.models.registry import REGISTRIES, Network
from plant3d.predictors.base import Predictor

CONFIDENCE = 0.9
# A few errors only hint at their spread. It is no larger than assumed in this share of surveys.
ASSURANCE = 0.75
SOBERING_ERRORS = 2  # as large as a constant guess makes
SHARED_SCALE_M = 6.0
USUAL_DENSITY = 500.0  # stands in where a data set does not give the survey's
RANGE_SLACK = 0.5  # of a statistic's range among the known trees
SAME_DENSITY = 1.08  # within this factor
AT_ONCE = 64


class TreeScan(NamedTuple):
    """One tree without its ground.

    Attributes:
        xyz: (N, 3) in metres, with z up.
        colours: (N, 3) bytes.
        image: (rows, columns, 3) bytes of the crown from above; only some networks need it.
        density: The survey's points on a square metre of open ground.
    """

    xyz: np.ndarray
    colours: np.ndarray
    image: np.ndarray | None = None
    density: float | None = None


@dataclass(frozen=True)
class TreePreparation:
    """How a tree becomes the `inputs` of a `LaiNetwork`. The defaults are VPNet's.

    Attributes:
        highest_density: A denser survey is thinned to this many points a square metre; 0 if densities are not known.
    """

    inputs: tuple[str, ...] = ("image", "points")
    image_size: int = 224
    input_points: int = 2048
    normalisation: Normalisation = "minmax"
    highest_density: float = math.inf

    def prepare(self, tree: TreeScan, shape: CrownShape | None = None) -> Trees:
        """What the network takes, for one tree. Its `shape` saves time, if it is known."""
        highest = self.highest_density
        density = (tree.density if highest else None) or USUAL_DENSITY
        if 0 < SAME_DENSITY * highest < density:  # few features scale exactly with the number of points
            order = np.lexsort(tree.xyz.T)
            kept = order[random_subset(len(order), max(FEWEST_POINTS, round(len(order) * highest / density)))]
            tree, density, shape = (
                tree._replace(xyz=tree.xyz[kept], colours=tree.colours[kept]),
                highest,
                None,
            )
        statistics, surroundings = crown_features(tree.xyz, tree.colours, shape)
        statistics[:COUNTED_STATISTICS] -= np.log(density)
        surroundings[:, :COUNTED_FEATURES] -= np.log(density)
        makers = {
            "statistics": lambda: statistics,
            "surroundings": lambda: surroundings,
            "image": lambda: self._image(tree),
            "points": lambda: self.points(tree),
        }
        inputs = {name: makers[name]() for name in ("statistics", *self.inputs)}
        return {name: torch.from_numpy(values) for name, values in inputs.items()}

    def _image(self, tree: TreeScan) -> np.ndarray:
        if tree.image is None:
            raise InputError("This network needs each tree's image.")
        square = Image.fromarray(tree.image).resize((self.image_size,) * 2, Image.Resampling.BILINEAR)
        return np.array(square).transpose(2, 0, 1)

    def points(self, tree: TreeScan) -> np.ndarray:
        """(input_points, 6). PCNet reads points in order, so they are given one: by x, as in the paper's Table 2."""
        values = np.column_stack([tree.xyz, tree.colours])[np.lexsort(tree.xyz.T[::-1])]
        if self.normalisation == "minmax":
            values = (values - values.min(axis=0)) / np.ptp(values, axis=0).clip(min=1e-9)
        elif self.normalisation == "shared":
            values = (values - [*values[:, :3].min(axis=0), 0, 0, 0]) / np.repeat([SHARED_SCALE_M, 255], 3)
        return values[np.linspace(0, len(values) - 1, self.input_points).astype(int)].astype(np.float32)


class LaiPredictor(Predictor):
    """An estimator, with what it has learnt about its own limits.

    Attributes:
        margin: Half the interval's width, on the scale of `log_lai`.
        lai_range: (2,) the lowest and highest LAI of the trees that it knows; `ranges` (2, 14) are their statistics'.
        densities: (2,) the lowest and highest point density of their surveys; 0 if that is not known.
        knows_photos: Whether their images were photos, and not pictures of their points.
    """

    network: LaiNetwork
    margin: Tensor
    lai_range: Tensor
    ranges: Tensor
    densities: Tensor
    knows_photos: Tensor

    def __init__(self, network: Network, network_settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.network = adapted(
            REGISTRIES["citrus_lai"].build(network, network_settings), LaiNetwork, OwnEstimator
        )
        self.register_buffer("margin", torch.tensor(math.nan))
        self.register_buffer("lai_range", torch.zeros(2))
        self.register_buffer("ranges", torch.zeros(2, len(STATISTICS)))
        self.register_buffer("densities", torch.tensor([1e-3, math.inf]))
        self.register_buffer("knows_photos", torch.tensor(True))

    @property
    def preparation(self) -> TreePreparation:  # type: ignore[override]
        network = self.network
        sizes = network.image_size, network.input_points
        return TreePreparation(network.inputs, *sizes, network.normalisation, float(self.densities[1]))

    def prepare(self, tree: TreeScan, shape: CrownShape | None = None) -> Trees:
        return self.preparation.prepare(tree, shape)

    def forward(self, trees: Sequence[TreeScan]) -> pd.DataFrame:
        """A row for each tree: `lai`, `lai_low`, `lai_high`, and `outside_range` if it is unlike all known trees."""
        return self.estimate([self.prepare(tree) for tree in trees])

    @torch.inference_mode()
    def estimate(self, prepared: Sequence[Trees]) -> pd.DataFrame:
        """The same, for trees that are prepared already."""
        parts = []
        for start in range(0, len(prepared), AT_ONCE):
            trees = self.stack(prepared[start : start + AT_ONCE])
            lai, reach = self.network(trees).clamp(min=0), self.margin * self.network.predictive_spread(trees)
            slack = RANGE_SLACK * (self.ranges[1] - self.ranges[0]) + 0.1
            unlike = (trees["statistics"] < self.ranges[0] - slack) | (
                trees["statistics"] > self.ranges[1] + slack
            )
            columns = {
                "lai": lai,
                "lai_low": from_log_lai(log_lai(lai) - reach),
                "lai_high": from_log_lai(log_lai(lai) + reach),
                "outside_range": (lai < self.lai_range[0]) | (lai > self.lai_range[1]) | unlike.any(dim=1),
            }
            parts.append(pd.DataFrame({name: values.cpu().numpy() for name, values in columns.items()}))
        return pd.concat(parts, ignore_index=True).astype(
            dict.fromkeys(["lai", "lai_low", "lai_high"], float)
        )

    @torch.no_grad()
    def calibrate(
        self, prepared: Sequence[Trees], lai: np.ndarray, errors: ArrayLike = ()
    ) -> np.ndarray | None:
        """Learn the range of these trees, and the interval's width.

        Args:
            lai: (N,) their readings.
            errors: On the scale of `log_lai`, of trees that the network was not trained on.

        Returns:
            From an estimator that is fitted here, (N,) each tree's LAI as the other trees give it.
        """
        trees, readings = self.stack(prepared), self.margin.new_tensor(lai)
        self.lai_range.copy_(torch.stack(readings.aminmax()))
        self.ranges.copy_(torch.stack(trees["statistics"].aminmax(dim=0)))
        if (leave_one_out := self.network.fit_leave_one_out(trees, readings)) is not None:
            # A known tree's leverage already widens its leave-one-out error, as it will widen a new tree's.
            shrinkage = (2 - self.network.predictive_spread(trees).square()).clamp(min=0.05).sqrt()
            errors = ((log_lai(leave_one_out) - log_lai(readings)) * shrinkage).cpu().numpy()
        else:
            # The validation trees also chose the checkpoint, and a few can always be fitted by luck.
            errors = np.append(errors, [float(log_lai(readings).std())] * SOBERING_ERRORS)
        self.margin.fill_(
            ndtri((1 + CONFIDENCE) / 2)
            * np.sqrt(np.square(errors).sum() / chdtri(np.size(errors), ASSURANCE))
        )
        return None if leave_one_out is None else leave_one_out.cpu().numpy()

    def stack(self, prepared: Sequence[Trees]) -> Trees:
        return {
            name: torch.stack([tree[name] for tree in prepared]).to(self.margin.device)
            for name in prepared[0]
        }
