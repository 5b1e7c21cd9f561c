"""Why a row of the corn tables may be wrong. docs/traits.md lists the codes."""

from collections.abc import Sequence

import numpy as np

from plant3d.geometry.plant.traits import Traits
from plant3d.pipelines.corn_scans.standing import StandingPlant
from plant3d.pipelines.trials.flags import raised

MOSTLY, MOST_UNTRACED = 0.5, 0.25  # shares of the leaf area


def stance_flags(plant: StandingPlant) -> tuple[str, ...]:
    return raised(
        up_unsure=plant.up is not None and not plant.up.sure,
        up_from_plant=plant.up is not None and plant.frame.up is None,
    )


def plant_flags(plant: Traits, leaves: Sequence[Traits]) -> tuple[str, ...]:
    untraced = sum(leaf["area_m2"] for leaf in leaves if np.isnan(leaf["length_m"]))
    return raised(
        mostly_hidden=plant["synthetic_share"] > MOSTLY,
        untraced_leaves=untraced > MOST_UNTRACED * plant["leaf_area_m2"],
    )


def leaf_flags(leaf: Traits) -> tuple[str, ...]:
    traced = np.isfinite(leaf["length_m"])
    return raised(
        mostly_hidden=leaf["synthetic_share"] > MOSTLY,
        untraced=not traced,
        base_unclear=traced and np.isnan(leaf["angle_deg"] + leaf["base_height_m"]),
    )
