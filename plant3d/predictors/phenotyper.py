"""From one plant's scan to its traits: complete, label, measure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from plant3d.geometry.plant.checks import FEWEST_POINTS
from plant3d.geometry.plant.normalisation import plant_frame
from plant3d.geometry.plant.traits import Traits, measure_traits
from plant3d.geometry.sampling import voxel_downsample
from plant3d.io.paths import Checkpoint
from plant3d.predictors.checkpoints import own_or_bundled
from plant3d.predictors.corn_completion import CornPredictor
from plant3d.predictors.corn_organs import FOREIGN, OrganPredictor

LEAST_CONFIDENCE = 0.3  # below this, added points mark where a leaf may be, and are no surface
SLENDER = 0.07  # leaf area over the square of the height
LEAST_LEAF_SHARE = {False: 0.3, True: 0.55}  # by slenderness; even mostly hidden plants have over 0.65
FEWEST_MEASURED = 5  # points, without which a leaf is only a guess


@dataclass(frozen=True)
class Phenotype:
    """What was found of one plant.

    Attributes:
        organ: (N,) for the measured points: 0 on the stem, 1 and up on leaves, and -1 if not this plant's.
        added: (M, 3) the added points on which the traits rest, with their `added_organ` and `confidence` (M,).
        leaf_share: Of the plant's measured surface, that which was labelled as leaves.
    """

    organ: np.ndarray
    added: np.ndarray
    added_organ: np.ndarray
    confidence: np.ndarray
    traits: Traits
    leaves: list[Traits]
    leaf_share: float

    @property
    def leafy(self) -> bool:
        """False for a pole, and for a post whose wires pass for leaves."""
        slender = self.traits["leaf_area_m2"] < SLENDER * self.traits["height_m"] ** 2
        return self.leaf_share >= LEAST_LEAF_SHARE[slender]


@dataclass(frozen=True)
class Phenotyper:
    """The models that measuring needs. Without a `completer`, nothing is added."""

    labeller: OrganPredictor
    completer: CornPredictor | None = None

    @classmethod
    def load(
        cls, checkpoints: Sequence[Checkpoint] = (), device: str = "auto", complete: bool = True
    ) -> Self:
        """The bundled models, except that each checkpoint replaces the one of its own task."""
        tasks = ["corn_organs", *["corn_completion"] * complete]
        return cls(*own_or_bundled(checkpoints, dict.fromkeys(tasks, "bundled"), device))

    def __call__(self, xyz: np.ndarray, ground: float | None = None, alone: bool = True) -> Phenotype:
        """Measure an (N, 3) plant in metres with z up.

        Args:
            ground: The soil's height, if known.
            alone: All points are this plant's; otherwise pieces of its neighbours are set aside first.
        """
        frame, own = plant_frame(xyz), np.ones(len(xyz), dtype=bool)
        if not alone:
            kept = self.labeller(xyz, frame, alone=False, tta_passes=1) != FOREIGN
            if FEWEST_POINTS <= kept.sum() < len(xyz):
                frame, own = plant_frame(xyz[kept]), kept
        measured, added, confidence = xyz[own], np.empty((0, 3)), np.empty(0, np.float32)
        if self.completer is not None:
            made = self.completer(
                measured, frame if self.completer.preparation.protocol == "partial" else None
            )
            confidence = (
                np.full(len(made.added), np.nan, np.float32) if made.confidence is None else made.confidence
            )
            sure = ~(confidence < LEAST_CONFIDENCE) & (
                made.added[:, 2] >= (-np.inf if ground is None else ground)
            )
            added, confidence = made.added[sure], confidence[sure]
        points = np.concatenate([measured, added])
        synthetic = np.arange(len(points)) >= len(measured)
        labels = self.labeller(points, frame, alone)
        foreign, labels = labels == FOREIGN, labels.clip(min=0)
        foreign &= (~foreign & ~synthetic).sum() >= FEWEST_POINTS

        real = np.bincount(labels[~synthetic], minlength=labels.max() + 1) >= FEWEST_MEASURED
        real[0] = False
        used = ~foreign & (~synthetic | real[labels] | (labels == 0))
        labels = np.where(foreign, FOREIGN, (real.cumsum() * real)[labels]).astype(np.int16)
        traits, leaves = measure_traits(points[used], labels[used], synthetic[used], frame, ground)
        organ = np.full(len(xyz), FOREIGN, np.int16)
        organ[own] = labels[~synthetic]
        drawn = used[synthetic]
        even = organ[voxel_downsample(xyz, frame.scale[0] / 100) & (organ != FOREIGN)]
        share = float((even > 0).sum() / max(len(even), 1))
        return Phenotype(
            organ, added[drawn], labels[synthetic][drawn], confidence[drawn], traits, leaves, share
        )
