"""Measuring one plant that has a scan of its own."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plant3d.cloud import Cloud
from plant3d.errors import InputError
from plant3d.geometry.plant.checks import check_extent
from plant3d.geometry.plant.pots import find_pot
from plant3d.geometry.plant.traits import Traits
from plant3d.geometry.plant.units import check_height
from plant3d.geometry.sampling import random_subset
from plant3d.pipelines.corn_scans.completion import with_completion
from plant3d.pipelines.corn_scans.flags import plant_flags, stance_flags
from plant3d.pipelines.corn_scans.standing import StandingPlant, organs_of
from plant3d.pipelines.corn_scans.tables import placed
from plant3d.predictors.corn_organs import FOREIGN
from plant3d.predictors.phenotyper import Phenotype, Phenotyper


@dataclass(frozen=True)
class Measurement:
    """One plant's labelled cloud, its figures in `plants.csv` and `leaves.csv`, and its flags."""

    cloud: Cloud
    traits: Traits
    leaves: list[Traits]
    flags: tuple[str, ...] = ()


def measure(
    cloud: Cloud,
    complete: bool = True,
    models: Phenotyper | None = None,
    check: bool = True,
    labels: bool = False,
) -> Measurement:
    """Complete, label and measure one plant, potted or not.

    The cloud comes back with its added points, and an `organ` attribute: 0 on the stem, 1 and up on the leaves from
    the lowest, and -1 on the pot, the ground, strays and points that are not measured.
    An `organ` that it had becomes `input_organ`.

    Args:
        complete: Fill the gaps first.
        models: Other models than the bundled ones, from `Phenotyper.load`.
        check: Refuse what looks like several plants, like one on its side, or like no plant.
        labels: Take the organs from the cloud's own `organ`.
    """
    models = models or Phenotyper.load(complete=complete)
    return Examined.of(
        cloud, models if complete else replace(models, completer=None), check, labels
    ).measurement()


@dataclass(frozen=True)
class Examined:
    """What was `found` of the (M,) points of a `scan` that are `plant` and not pot."""

    scan: StandingPlant
    plant: np.ndarray
    found: Phenotype
    flags: tuple[str, ...] = ()

    @classmethod
    def of(cls, cloud: Cloud, models: Phenotyper, check: bool, labels: bool = False) -> Self:
        scan = StandingPlant.of(cloud, labels)
        pot, soil = find_pot(scan.xyz)
        organ = organs_of(scan.cloud)[scan.rows] if labels else None
        plant = ~pot if organ is None else organ != FOREIGN
        check_extent(xyz := scan.xyz.compress(plant, axis=0))
        check_height(
            np.diff(np.quantile(scan.xyz[random_subset(len(scan.xyz), 4096), 2], [0.002, 0.998]))[0],
            cloud.unit,
            "the plant would be",
        )
        if organ is not None:
            added = cloud.select(cloud.synthetic)
            earlier = (scan.frame.to_local(added.xyz), organs_of(added)) if len(added) else None
            return cls(scan, plant, models.from_labels(xyz, organ[plant], soil, earlier))
        examined = cls(scan, plant, found := models(xyz, soil))
        if check:
            scan.check(xyz.compress(found.organ != FOREIGN, axis=0))
            if not found.leafy or {"up_unsure", "untraced_leaves"} <= set(examined.all_flags):
                raise InputError(
                    "This does not look like corn: it has no stem with blades on it. If it is, pass --no-check."
                )
        return examined

    @property
    def xyz(self) -> np.ndarray:
        return self.scan.xyz.compress(self.plant, axis=0)

    @property
    def foot(self) -> np.ndarray:
        return np.array([self.found.traits["x"], self.found.traits["y"], self.found.measures.ground])

    @property
    def all_flags(self) -> tuple[str, ...]:
        return stance_flags(self.scan) + plant_flags(self.found.traits, self.found.leaves) + self.flags

    def measurement(self) -> Measurement:
        cloud, frame, found = self.scan.cloud, self.scan.frame, self.found
        organ = np.full(len(cloud), FOREIGN, np.int16)
        organ[self.scan.rows[self.plant]] = found.organ
        earlier = {"input_organ": cloud.attributes["organ"]} if "organ" in cloud.attributes else {}
        cloud = replace(cloud, attributes=earlier | cloud.attributes | {"organ": organ})
        confidence = found.confidence if np.isfinite(found.confidence).any() else None
        cloud = with_completion(cloud, frame.to_file(found.added), confidence, organ=found.added_organ)
        return Measurement(cloud, placed(found.traits, self.foot, frame), found.leaves, self.all_flags)
