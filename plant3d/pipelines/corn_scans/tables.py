"""The tables and report that `plant3d traits` and `plant3d corn` both write."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plant3d.geometry.frames import LocalFrame
from plant3d.geometry.plant.traits import LEAF_TRAITS, PLANT_TRAITS, Traits
from plant3d.io.paths import readable
from plant3d.io.tables.writing import write_table
from plant3d.pipelines.corn_scans.flags import as_column, flags_line, leaf_flags
from plant3d.pipelines.file_names import LEAVES, MISSING, PLANTS, PLOTS, REPORT
from plant3d.report.trait_page import Preview, write_page

OWN_COLUMNS = {"plant", "number", "leaf", "date", "x", "y", "z", "flags", *PLANT_TRAITS, *LEAF_TRAITS}


class Measured(NamedTuple):
    """What the tables and the report keep of one plant."""

    traits: Traits
    leaves: list[Traits]
    preview: Preview
    flags: tuple[str, ...]


@dataclass
class TraitResults:
    """The tables as written, the report's path, a few lines that sum them up, and a message for each failed file."""

    plants: pd.DataFrame = field(default_factory=pd.DataFrame)
    leaves: pd.DataFrame = field(default_factory=pd.DataFrame)
    plots: pd.DataFrame | None = None
    missing: pd.DataFrame | None = None
    report: Path | None = None
    summary: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def placed(traits: Traits, foot: ArrayLike, frame: LocalFrame) -> Traits:
    """The traits with the plant's place, for its (3,) local foot, in the file's coordinates."""
    return traits | {axis: float(v[0]) for axis, v in frame.map_table(np.array([foot])).items()}


def trait_tables(labels: pd.DataFrame, plants: Sequence[Measured], date: str | None) -> TraitResults:
    """`labels` has a row for each plant, with the columns that go before its traits in both tables."""
    labels = labels.assign(date=date) if date else labels
    places = [axis for axis in "xyz" if any(axis in plant.traits for plant in plants)]
    whole = pd.DataFrame([plant.traits for plant in plants], columns=[*places, *PLANT_TRAITS])
    leaves = pd.DataFrame([leaf for plant in plants for leaf in plant.leaves], columns=["leaf", *LEAF_TRAITS])
    whole["flags"] = as_column(plant.flags for plant in plants)
    leaves["flags"] = as_column(leaf_flags(leaf) for plant in plants for leaf in plant.leaves)
    repeated = labels.loc[labels.index.repeat([len(plant.leaves) for plant in plants])].reset_index(drop=True)
    return TraitResults(labels.join(whole), repeated.join(leaves))


def write_results(
    results: TraitResults,
    plants: Sequence[Measured],
    sources: Sequence[Path],
    simulated: float,
    folder: Path,
    places: np.ndarray | None = None,
) -> None:
    """Write the tables and the report, and put the plants' own summary first. `simulated` is their share.

    `places` (N, 2) are a field's plants on the report's map, in metres.
    """
    table = results.plants
    kind = {0: "scanned", 1: "simulated"}.get(simulated, "scanned and simulated")  # type: ignore[call-overload]
    added = 1 - table["measured_leaf_area_m2"].sum() / max(table["leaf_area_m2"].sum(), 1e-12)
    results.summary[:0] = [
        f"Measured {len(table)} {kind} plant{'s' * (len(table) != 1)} with {len(results.leaves)} leaves. "
        f"{added if table['leaf_area_m2'].any() else 0:.0%} of the leaf area rests on added points.",
        *flags_line(table["flags"]),
    ]
    for name, written in {
        PLANTS: table,
        LEAVES: results.leaves,
        PLOTS: results.plots,
        MISSING: results.missing,
    }.items():
        if written is not None:
            measures = {*PLANT_TRAITS, *LEAF_TRAITS, "lai", "ground_area_m2", "scanned_share"}
            write_table(
                written, folder / name, exact=[column for column in written if column not in measures]
            )
    names = [readable(path.name) for path in sources]
    title = ", ".join(names[:4]) + f" and {len(names) - 4} more" * (len(names) > 4)
    write_page(
        folder / REPORT,
        title=title,
        notes=[*results.summary, *(f"Not measured: {failure}" for failure in results.failures)],
        plants=table,
        leaves=[plant.leaves for plant in plants],
        leaf_flags=results.leaves["flags"].tolist(),
        previews=[plant.preview for plant in plants],
        plots=results.plots,
        places=places,
    )
