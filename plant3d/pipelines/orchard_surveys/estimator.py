"""Where a survey's leaf area index comes from: a calibration to field readings, or a user's own model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final, Self

import numpy as np
import pandas as pd

from plant3d.errors import InputError
from plant3d.io.datasets.trees import SIMULATED_MARK
from plant3d.io.paths import Checkpoint
from plant3d.models.lai.base import Trees
from plant3d.pipelines.orchard_surveys.cloud import SurveyCloud
from plant3d.pipelines.orchard_surveys.trees import FoundTree
from plant3d.predictors.checkpoints import load_model, read_checkpoint, write_checkpoint
from plant3d.predictors.lai import SAME_DENSITY, LaiPredictor, TreeScan

TASK: Final = "citrus_lai"


class Estimator:
    """Takes a survey's trees one by one, and gives all their LAIs at the end."""

    def __init__(self, predictor: LaiPredictor, knows_real_trees: bool, calibrates: bool) -> None:
        self.predictor, self._knows_real_trees, self._calibrates = predictor, knows_real_trees, calibrates
        self._prepared: list[Trees] = []
        self._estimates: list[dict[str, float]] = []

    @classmethod
    def to_calibrate(cls, device: str) -> Self:
        pretrained = load_model("bundled", TASK, device)
        predictor = LaiPredictor("calibrated", {"width": pretrained.network.width})
        predictor.network.load_bundled(lambda: pretrained.network)
        return cls(predictor.to(pretrained.margin.device).eval(), knows_real_trees=True, calibrates=True)

    @classmethod
    def load(cls, path: Checkpoint, device: str) -> Self:
        real = any(not tree.startswith(SIMULATED_MARK) for tree in read_checkpoint(path)["seen_plants"])
        return cls(load_model(path, TASK, device), real, calibrates=False)

    @property
    def needs_image(self) -> bool:
        return "image" in self.predictor.network.inputs

    def check(self, survey: SurveyCloud, source: object) -> None:
        """Refuse a survey of which the model in `source` can say nothing true."""
        if self._calibrates:
            self.predictor.densities.fill_(survey.density)
        if not (self._knows_real_trees or survey.simulated):
            raise InputError(f"{source} knows only simulated trees. Pass --field-lai in its place.")
        if SAME_DENSITY * survey.density < (lowest := float(self.predictor.densities[0])):
            raise InputError(
                f"{source} is for clouds of at least {lowest:.0f} points on a square metre of ground, and this has "
                f"{survey.density:.0f}. Calibrate again with --field-lai, or on the first cloud thinned to that."
            )

    def add(self, tree: FoundTree, image: np.ndarray | None, density: float) -> None:
        if self.needs_image and image is None:  # beyond the orthophoto's edge
            self._estimates.append({"outside_range": True})
            return
        prepared = self.predictor.prepare(TreeScan(tree.xyz, tree.colours, image, density), tree.shape)
        if self._calibrates:
            self._prepared.append(prepared)
        else:
            self._estimates.append(self.predictor.estimate([prepared]).iloc[0].to_dict())

    def calibrate(self, trees: Sequence[int], lai: np.ndarray) -> np.ndarray:
        """Fit the readings of these trees, numbered as they were added, and return their leave-one-out LAIs."""
        if not np.ptp(lai):
            raise InputError(f"Every reading is {lai[0]:g}. Measure sparse and dense trees alike.")
        leave_one_out = self.predictor.calibrate([self._prepared[tree] for tree in trees], lai)
        assert leave_one_out is not None
        return leave_one_out

    def estimates(self) -> pd.DataFrame:
        table = self.predictor.estimate(self._prepared) if self._calibrates else pd.DataFrame(self._estimates)
        return table.reindex(columns=["lai", "lai_low", "lai_high", "outside_range"])

    def save(self, path: Path, seen: Sequence[str]) -> None:
        """`seen` stands for the real trees that were read; it is empty if they were simulated."""
        network: Any = self.predictor.network
        recipe = {"network": "calibrated", "network_settings": {"width": network.pretrained.width}}
        write_checkpoint(self.predictor, TASK, recipe, seen, path)
