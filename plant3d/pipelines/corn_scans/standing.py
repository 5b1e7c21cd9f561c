"""One plant's scan made ready for the models: in a fixed order, without strays or a stake, and upright."""

from dataclasses import dataclass

import numpy as np

from plant3d.cloud import Cloud
from plant3d.geometry.directions import AXES, Up
from plant3d.geometry.frames import LocalFrame, seeks_up
from plant3d.geometry.measurable import measurable_plant
from plant3d.geometry.plant.checks import check_extent, check_not_lying, check_one_plant
from plant3d.geometry.plant.stakes import find_stake
from plant3d.geometry.plant.strays import find_strays
from plant3d.geometry.plant.upright import find_up


@dataclass(frozen=True)
class StandingPlant:
    """The (M, 3) `xyz`, in the `frame`, of the (M,) `rows` of `cloud` that count. `up` is None if it was given."""

    cloud: Cloud
    rows: np.ndarray
    frame: LocalFrame
    xyz: np.ndarray
    up: Up | None

    @classmethod
    def of(cls, cloud: Cloud) -> "StandingPlant":
        scan = measurable_plant(cloud)
        # Samples are drawn by row. This order is the same however a file is sorted, turned or scaled.
        order = np.argsort(np.square(scan.xyz - scan.xyz.mean(axis=0)).sum(axis=1))
        order = order[~find_strays(scan.xyz[order])]
        rows, xyz = np.flatnonzero(scan.measured)[order], scan.xyz[order]
        check_extent(xyz)
        up = find_up(xyz) if seeks_up(cloud) else None
        frame = scan.frame.turned(up.direction if up else AXES["z"])
        xyz = frame.to_local(scan.cloud.xyz[rows])
        kept = ~find_stake(xyz)
        return cls(scan.cloud, rows[kept], frame, xyz[kept], up)

    def check(self, plant: np.ndarray) -> None:
        """Refuse its (N, 3) points without the pot, if they lie on their side or are several plants."""
        if not (self.up and self.up.sure):
            check_not_lying(plant, self.frame)
        check_one_plant(plant)
