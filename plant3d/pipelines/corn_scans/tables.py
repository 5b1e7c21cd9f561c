"""The tables and report that `plant3d traits` and `plant3d corn` both write."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plant3d.geometry.field.canopy import CANOPY_TRAITS
from plant3d.geometry.frames import LocalFrame
from plant3d.geometry.plant.traits import LEAF_TRAITS, PLANT_TRAITS, Traits
from plant3d.io.paths import listed_names
from plant3d.io.tables.writing import write_table
from plant3d.pipelines.corn_scans.flags import leaf_flags
from plant3d.pipelines.file_names import LEAVES, MISSING, PLANTS, PLOTS, REPORT
from plant3d.pipelines.trials.comparisons import Comparisons, Results
from plant3d.pipelines.trials.flags import as_column, flags_line
from plant3d.predictors.phenotyper import Phenotype
from plant3d.report.maps import Surroundings
from plant3d.report.pages import table_tab
from plant3d.report.previews import Preview, preview
from plant3d.report.trait_page import write_canopy_page, write_page

OWN_COLUMNS = {
    "plant",
    "number",
    "leaf",
    "date",
    "x",
    "y",
    "z",
    "flags",
    *PLANT_TRAITS,
    *LEAF_TRAITS,
    *CANOPY_TRAITS,
}
GROWTH = "growth.csv"
MEASURES = {
    *PLANT_TRAITS,
    *LEAF_TRAITS,
    *CANOPY_TRAITS,
    "lai",
    "ground_area_m2",
    "scanned_share",
    "elongation_m_per_day",
    "phyllochron_days",
}


class Measured(NamedTuple):
    """What the tables and the report keep of one plant."""

    traits: Traits
    leaves: list[Traits]
    preview: Preview
    flags: tuple[str, ...]


@dataclass
class TraitResults(Results):
    """The tables as written."""

    plants: pd.DataFrame = field(default_factory=pd.DataFrame)
    leaves: pd.DataFrame = field(default_factory=pd.DataFrame)
    plots: pd.DataFrame | None = None
    missing: pd.DataFrame | None = None
    growth: pd.DataFrame | None = None


def corn_comparisons(reference: str | Path | None, group: str | None) -> Comparisons:
    own = [name for name in PLANT_TRAITS if not name.endswith(("_low", "_high"))]
    return Comparisons(reference, group, "plant", [*own, "lai", *CANOPY_TRAITS], LEAF_TRAITS)


def preview_of(xyz: np.ndarray, found: Phenotype) -> Preview:
    """Of the (N, 3) points in which it was found."""
    own = found.organ >= 0
    points, organ = np.concatenate([xyz[own], found.added]), np.append(found.organ[own], found.added_organ)
    return preview(
        points,
        organ,
        np.arange(len(points)) >= own.sum(),
        found.measures.midribs,
        float(found.measures.ground),
    )


def placed(traits: Traits, foot: ArrayLike, frame: LocalFrame) -> Traits:
    """The traits with the plant's place, for its (3,) local foot, in the file's coordinates."""
    return traits | {axis: float(v[0]) for axis, v in frame.map_table(np.array([foot])).items()}


def trait_tables(labels: pd.DataFrame, plants: Sequence[Measured]) -> TraitResults:
    """`labels` has a row for each plant, with the columns that go before its traits in both tables."""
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
    comparisons: Comparisons,
    folder: Path,
    site: tuple[np.ndarray, Surroundings] | None = None,
) -> None:
    """Write the tables and the report, and put the plants' own summary first. `simulated` is their share.

    A field's `site` is its plants' (N, 2) places, in metres, and what else its map shows.
    """
    table = results.plants
    kind = {0: "scanned", 1: "simulated"}.get(simulated, "scanned and simulated")  # type: ignore[call-overload]
    added = 1 - table["measured_leaf_area_m2"].sum() / max(table["leaf_area_m2"].sum(), 1e-12)
    count = table["plant"].nunique()
    scans = f"{len(table)} scans of " * (count < len(table))
    results.summary[:0] = [
        f"Measured {scans}{count} {kind} plant{'s' * (count != 1)} with {len(results.leaves)} leaves. "
        f"{added if table['leaf_area_m2'].any() else 0:.0%} of the leaf area rests on added points.",
        *flags_line(table["flags"], "scans" if scans else "plants"),
    ] * bool(plants)
    for name, written in {
        PLANTS: table,
        LEAVES: results.leaves,
        PLOTS: results.plots,
        MISSING: results.missing,
        GROWTH: results.growth,
    }.items():
        if written is not None:
            write_table(
                written, folder / name, exact=[column for column in written if column not in MEASURES]
            )
    leaves = results.leaves.assign(row=np.repeat(table.index, [len(plant.leaves) for plant in plants]))
    tabs = comparisons.write(results, table, folder, leaves, results.plots)
    tabs += table_tab("Leaf growth", results.growth) + table_tab("Missing", results.missing)
    notes = [
        *results.summary,
        f"From {listed_names(sources)}.",
        *(f"Not measured: {f}" for f in results.failures),
    ]
    if plants:
        tabs += table_tab("Plots", results.plots)
        write_page(folder / REPORT, notes, table, leaves, [plant.preview for plant in plants], tabs, site)
    elif site and results.plots is not None:
        write_canopy_page(folder / REPORT, notes, results.plots, site[1].plots, tabs)
