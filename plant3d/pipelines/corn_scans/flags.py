"""Why a row of the corn tables may be wrong. docs/traits.md lists the codes."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from plant3d.geometry.plant.traits import Traits
from plant3d.pipelines.corn_scans.standing import StandingPlant
from plant3d.pipelines.trials.layouts import SCANNED

MOSTLY, MOST_UNTRACED = 0.5, 0.25  # shares of the leaf area


def stance_flags(plant: StandingPlant) -> tuple[str, ...]:
    return _raised(
        up_unsure=plant.up is not None and not plant.up.sure,
        up_from_plant=plant.up is not None and plant.frame.up is None,
    )


def plant_flags(plant: Traits, leaves: Sequence[Traits]) -> tuple[str, ...]:
    untraced = sum(leaf["area_m2"] for leaf in leaves if np.isnan(leaf["length_m"]))
    return _raised(
        mostly_hidden=plant["synthetic_share"] > MOSTLY,
        untraced_leaves=untraced > MOST_UNTRACED * plant["leaf_area_m2"],
    )


def leaf_flags(leaf: Traits) -> tuple[str, ...]:
    traced = np.isfinite(leaf["length_m"])
    return _raised(
        mostly_hidden=leaf["synthetic_share"] > MOSTLY,
        untraced=not traced,
        base_unclear=traced and np.isnan(leaf["angle_deg"] + leaf["base_height_m"]),
    )


def plot_flags(plot: pd.Series) -> tuple[str, ...]:
    return _raised(
        mostly_hidden=plot["synthetic_share"] > MOSTLY, cut_by_edge=plot["scanned_share"] < SCANNED
    )


def as_column(rows: Iterable[Sequence[str]]) -> list[str]:
    return [";".join(flags) for flags in rows]


def flags_line(column: pd.Series) -> list[str]:
    """A summary's line on the plants' `flags`, if they have any."""
    counts = column[column != ""].str.split(";").explode().value_counts()
    listed = ", ".join(f"{count} {flag}" for flag, count in counts.items())
    return [f"Flagged: {(column != '').sum()} of {len(column)} plants ({listed})."] * bool(listed)


def _raised(**flags: object) -> tuple[str, ...]:
    return tuple(name for name, raised in flags.items() if raised)
