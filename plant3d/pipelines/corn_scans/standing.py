"""One plant's scan made ready for the models: in a fixed order, without strays, and upright."""

from dataclasses import dataclass

import numpy as np

from plant3d.cloud import Cloud
from plant3d.errors import InputError
from plant3d.geometry.directions import AXES, Up
from plant3d.geometry.frames import LocalFrame, seeks_up
from plant3d.geometry.measurable import measurable_plant
from plant3d.geometry.plant.checks import check_extent, check_not_lying, check_one_plant
from plant3d.geometry.plant.strays import find_strays
from plant3d.geometry.plant.upright import find_up

MOST_ORGANS = 127


@dataclass(frozen=True)
class StandingPlant:
    """The (M, 3) `xyz`, in the `frame`, of the (M,) `rows` of `cloud` that count. `up` is None if it was given."""

    cloud: Cloud
    rows: np.ndarray
    frame: LocalFrame
    xyz: np.ndarray
    up: Up | None

    @classmethod
    def of(cls, cloud: Cloud, labelled: bool = False) -> "StandingPlant":
        """With `labelled`, a point that has an organ is no stray."""
        scan = measurable_plant(cloud)
        # Samples are drawn by row. This order is the same however a file is sorted, turned or scaled.
        centred = scan.xyz - np.einsum("nd->d", scan.xyz) / len(scan.xyz)
        order = np.argsort(np.einsum("nd,nd->n", centred, centred))
        wanted = organs_of(scan.cloud)[scan.measured][order] >= 0 if labelled else False
        order = order[~find_strays(scan.xyz.take(order, axis=0)) | wanted]
        rows, xyz = np.flatnonzero(scan.measured)[order], scan.xyz.take(order, axis=0)
        check_extent(xyz)
        up = find_up(xyz) if seeks_up(cloud) else None
        frame = scan.frame.turned(up.direction if up else AXES["z"])
        return cls(scan.cloud, rows, frame, frame.to_local(scan.cloud.xyz.take(rows, axis=0)), up)

    def check(self, plant: np.ndarray) -> None:
        """Refuse its (N, 3) points without the pot, if they lie on their side or are several plants."""
        if not (self.up and self.up.sure):
            check_not_lying(plant, self.frame)
        check_one_plant(plant)


def organs_of(cloud: Cloud) -> np.ndarray:
    """(N,) the cloud's own labels, with -1 for a blank or negative one."""
    given = cloud.attributes.get("organ")
    if given is None or given.ndim > 1 or given.dtype.kind not in "iuf":
        raise InputError(
            "It has no `organ` attribute for --labels. Give 0 to the stem, 1 and up to leaves, and -1 to the rest."
        )
    organ = np.nan_to_num(given.astype(float), nan=-1).clip(min=-1)
    if (odd := (np.abs(organ - organ.round()) > 0.01) | (organ > MOST_ORGANS)).any():
        raise InputError(f"Its `organ` holds {organ[odd][0]:g}. Number the leaves from 1 to {MOST_ORGANS}.")
    return organ.round().astype(np.int16)
