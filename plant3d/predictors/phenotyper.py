"""From one plant's scan to its traits: complete, label, measure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from plant3d.geometry.neighbourhoods import neighbours
from plant3d.geometry.plant.checks import FEWEST_POINTS
from plant3d.geometry.plant.normalisation import Frame, plant_frame
from plant3d.geometry.plant.traits import Measures, Traits, measure_traits
from plant3d.geometry.sampling import random_subset, voxel_downsample
from plant3d.io.paths import Checkpoint
from plant3d.models.completion.patches import SLIGHT_GAPS, VOXEL
from plant3d.predictors.checkpoints import own_or_bundled
from plant3d.predictors.corn_completion import CornPredictor
from plant3d.predictors.corn_organs import FOREIGN, OrganPredictor

PLANT_SECONDS = 0.15  # roughly, on one core
LEAST_CONFIDENCE = 0.3  # below this, added points mark where a leaf may be, and are no surface
SLENDER = 0.07  # leaf area over the square of the height
LEAST_LEAF_SHARE = {False: 0.3, True: 0.55}  # by slenderness; even mostly hidden plants have over 0.65
FEWEST_MEASURED = 5  # points, without which a leaf is only a guess
# These were fitted to validation plants under simulated occlusion, and to simulated plots.
DRAWN, ON_STEM = (
    0.008,
    0.04,
)  # of the plant's size: how near a point expected surface is drawn, or may be stem
UNDRAWN_WEIGHT = 1.3  # the completer counts voxels, and too few where it sees least
DOUBT_OF_ALL, DOUBT_OF_ADDED, DOUBT_AMONG_OTHERS = (
    0.02,
    0.2,
    0.1,
)  # standard deviations, as shares of an area
Z_90 = 1.645
LEVEL_DEG = 5  # wires leave a post level, as few leaves do


@dataclass(frozen=True)
class Phenotype:
    """What was found of one plant.

    Attributes:
        organ: (N,) for the measured points: 0 on the stem, 1 and up on leaves, and -1 if not this plant's.
        added: (M, 3) the added points on which the traits rest, with their `added_organ` and `confidence` (M,).
        measures: Its traits.
        leaf_share: Of the plant's measured surface, that which was labelled as leaves.
    """

    organ: np.ndarray
    added: np.ndarray
    added_organ: np.ndarray
    confidence: np.ndarray
    measures: Measures
    leaf_share: float

    @property
    def traits(self) -> Traits:
        return self.measures.plant

    @property
    def leaves(self) -> list[Traits]:
        return self.measures.leaves

    def renumbered(self, numbers: np.ndarray) -> Self:
        """With the organ `n` called `numbers[n]`."""
        table = np.append(numbers, FOREIGN).astype(np.int16)
        organs = {"organ": table[self.organ], "added_organ": table[self.added_organ]}
        return replace(self, measures=self.measures.renumbered(numbers), **organs)

    @property
    def leafy(self) -> bool:
        """False for a pole, and for a post whose wires pass for leaves."""
        slender = self.traits["leaf_area_m2"] < SLENDER * self.traits["height_m"] ** 2
        level = sum(abs(leaf["angle_deg"] - 90) < LEVEL_DEG for leaf in self.leaves)
        return self.leaf_share >= LEAST_LEAF_SHARE[slender] and level <= max(len(self.leaves) / 2, 2)


class Filling(NamedTuple):
    """Added points (M, 3) with their confidences (M,), and the (C, 4) surface that is expected, if that is known."""

    points: np.ndarray
    confidence: np.ndarray
    missing: np.ndarray | None = None

    def is_slight(self, measured: np.ndarray, size: float) -> bool:
        """Whether it is no more than the (N, 3) points of a whole plant would get."""
        if self.missing is None:
            return not len(self.points)
        side = VOXEL * size
        return (
            self.missing[:, 3].sum()
            < SLIGHT_GAPS * side**2 * voxel_downsample(measured - measured[0], side).sum()
        )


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
            alone: No other plant is near; otherwise pieces of its neighbours are set aside, like clutter.
        """
        frame = plant_frame(xyz)
        labels, sure = self.labeller.look(xyz, frame, alone, passes=1)
        own = labels != FOREIGN
        own |= own.sum() < FEWEST_POINTS
        plant = xyz.compress(own, axis=0)
        frame = frame if own.all() else plant_frame(plant)
        filling = self._filling(plant, frame, ground)
        if sure and own.all() and filling.is_slight(xyz, frame.scale[0]):
            labels = np.append(labels, labels[neighbours(xyz, 1, filling.points)[1][:, 0]])
        else:  # added points may join the pieces of a leaf
            labels = self.labeller.look(np.concatenate([plant, filling.points]), frame, alone, passes=2)[0]
        if (labels[: own.sum()] != FOREIGN).sum() < FEWEST_POINTS:
            labels = labels.clip(min=0)
        organ = np.full(len(xyz), FOREIGN, np.int16)
        organ[own], added_organ = np.split(labels, [own.sum()])
        # A leaf with hardly a measured point is only a guess.
        real = np.bincount(organ.clip(min=0), minlength=labels.max() + 1) >= FEWEST_MEASURED
        real[0] = False
        numbers = np.append(real.cumsum() * real, FOREIGN)
        added_organ = np.where((added_organ > 0) & (numbers[added_organ] == 0), FOREIGN, numbers[added_organ])
        return _measured(xyz, numbers[organ], filling, added_organ, frame, ground, alone)

    def from_labels(
        self,
        xyz: np.ndarray,
        organ: np.ndarray,
        ground: float | None = None,
        earlier: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> Phenotype:
        """Measure an (N, 3) plant by its given (N,) organs, which keep their numbers. No model labels anything.

        Args:
            earlier: Points (M, 3) that were added before, and their (M,) organs. They take the place of new ones.
        """
        own = organ != FOREIGN
        numbers = np.union1d(organ[own], 0)
        dense = np.where(own, np.searchsorted(numbers, organ), FOREIGN)
        filling = fresh = self._filling(xyz[own], frame := plant_frame(xyz[own]), ground)
        if earlier and self.completer:
            # What the user has deleted must not come back as surface that was expected but not drawn.
            missing = fresh.missing
            if missing is not None and len(fresh.points):
                missing = missing[
                    neighbours(fresh.points, 1, missing[:, :3])[0][:, 0] > DRAWN * frame.scale[0]
                ]
            filling = Filling(earlier[0], np.full(len(earlier[0]), np.nan, np.float32), missing)
            added_organ = np.where(
                np.isin(earlier[1], numbers), np.searchsorted(numbers, earlier[1]), FOREIGN
            )
        else:
            added_organ = dense[own][neighbours(xyz[own], 1, filling.points)[1][:, 0]]
        return _measured(xyz, dense, filling, added_organ, frame, ground, alone=True).renumbered(numbers)

    def _filling(self, xyz: np.ndarray, frame: Frame, ground: float | None) -> Filling:
        if self.completer is None:
            return Filling(np.empty((0, 3)), np.empty(0, np.float32))
        made = self.completer(xyz, frame if self.completer.preparation.protocol == "partial" else None)
        confidence = (
            np.full(len(made.added), np.nan, np.float32) if made.confidence is None else made.confidence
        )
        soil = -np.inf if ground is None else ground
        sure = ~(confidence < LEAST_CONFIDENCE) & (made.added[:, 2] >= soil)
        missing = None if made.missing is None else made.missing[made.missing[:, 2] >= soil]
        return Filling(made.added[sure], confidence[sure], missing)


def _measured(
    xyz: np.ndarray,
    organ: np.ndarray,
    filling: Filling,
    added_organ: np.ndarray,
    frame: Frame,
    ground: float | None,
    alone: bool,
) -> Phenotype:
    """From organs that are numbered without gaps."""
    own, drawn = organ != FOREIGN, added_organ != FOREIGN
    points, labels = (
        np.concatenate([xyz.compress(own, axis=0), filling.points[drawn]]),
        np.append(organ[own], added_organ[drawn]).astype(np.int16),
    )
    undrawn = _undrawn_area(filling.missing, points, labels, frame.scale[0])
    measures = measure_traits(points, labels, np.arange(len(points)) >= own.sum(), frame, ground, undrawn)
    if filling.missing is not None:
        measures.plant.update(
            _area_interval(measures.plant["leaf_area_m2"], measures.plant["measured_leaf_area_m2"], alone)
        )
    even = organ[voxel_downsample(xyz, frame.scale[0] / 100) & own]
    share = float((even > 0).sum() / max(len(even), 1))
    return Phenotype(
        organ.astype(np.int16),
        filling.points[drawn],
        labels[own.sum() :],
        filling.confidence[drawn],
        measures,
        share,
    )


def _undrawn_area(
    missing: np.ndarray | None, points: np.ndarray, organ: np.ndarray, size: float
) -> np.ndarray:
    """(leaves + 1,) the part of the (C, 4) expected surface that is too doubtful to draw, by nearest leaf."""
    if missing is None or not (organ > 0).any():
        return np.zeros(organ.max() + 1)
    rows = random_subset(len(points), 20_000)
    rows = rows[voxel_downsample(points[rows], DRAWN * size / 2)]
    leaf, stem = rows[organ[rows] > 0], rows[organ[rows] == 0]
    to_leaf, nearest = (found[:, 0] for found in neighbours(points[leaf], 1, missing[:, :3]))
    to_stem = neighbours(points[stem], 1, missing[:, :3])[0][:, 0]
    counted = (to_leaf > DRAWN * size) & (to_stem > np.minimum(to_leaf, ON_STEM * size))
    return UNDRAWN_WEIGHT * np.bincount(organ[leaf][nearest], missing[:, 3] * counted, organ.max() + 1)


def _area_interval(area: float, measured: float, alone: bool) -> Traits:
    """The 90% interval of what a scan of the whole plant would give."""
    doubt = np.hypot(
        DOUBT_OF_ADDED * (area - measured), (DOUBT_OF_ALL if alone else DOUBT_AMONG_OTHERS) * area
    )
    return {"leaf_area_m2_low": float(area - Z_90 * doubt), "leaf_area_m2_high": float(area + Z_90 * doubt)}
