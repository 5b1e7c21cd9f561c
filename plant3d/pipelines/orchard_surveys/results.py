"""What `plant3d orchard` returns, and how it is written."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from plant3d.io.crs import WGS84
from plant3d.io.layers import write_layer
from plant3d.io.outlines import write_outlines
from plant3d.io.paths import listed_names
from plant3d.io.tables.writing import write_table
from plant3d.pipelines.file_names import MISSING, PLOTS, REPORT
from plant3d.pipelines.orchard_surveys.cloud import SurveyCloud
from plant3d.pipelines.orchard_surveys.ortho import Orthophoto
from plant3d.pipelines.orchard_surveys.trees import TRAITS
from plant3d.pipelines.trials.comparisons import Comparisons, Results
from plant3d.report.charts import agreement_tab
from plant3d.report.maps import Surroundings, map_panel
from plant3d.report.pages import table_tab, write_report

TREES, OUTLINES, MATCHES, CALIBRATION, EXPORTED = (
    "trees.csv",
    "trees.geojson",
    "matches.csv",
    "calibration.ckpt",
    "trees",
)
LAYER, CHM, GAPS, CLOUD = "trees.gpkg", "chm.tif", "gaps.csv", "trees.laz"
INDICES = ("ndvi", "ndre")
MEASURES = (*TRAITS, *INDICES, "lai", "lai_low", "lai_high", "field_lai")
OWN_COLUMNS = {"tree", "date", "x", "y", "z", "outside_range", "tree_count", "number", "flags", *MEASURES}
MAP_PIXELS = 2000
NOTES = [
    "Crown area and volume are those of the convex hull.",
    "LAI is one-sided leaf area over crown area. Nine new readings in ten should fall between its low and high.",
]


@dataclass
class OrchardResults(Results):
    """The tables as written.

    Attributes:
        validation: For each tree with a reading, that `reading`, and the `lai` that the other readings give it.
    """

    trees: pd.DataFrame
    matches: pd.DataFrame | None = None
    validation: pd.DataFrame | None = None
    plots: pd.DataFrame | None = None
    missing: pd.DataFrame | None = None
    gaps: pd.DataFrame | None = None


def write_results(
    results: OrchardResults,
    outlines: np.ndarray,
    survey: SurveyCloud,
    ortho: Orthophoto | None,
    around: Surroundings,
    comparisons: Comparisons,
    folder: Path,
) -> None:
    """`outlines` (N,) are the crowns in the survey's local coordinates."""
    results.trees = results.trees.round(dict.fromkeys(MEASURES, 3))
    tables = {
        TREES: results.trees,
        MATCHES: results.matches,
        PLOTS: results.plots,
        MISSING: results.missing,
        GAPS: results.gaps,
    }
    for name, table in tables.items():
        if table is not None:
            write_table(table, folder / name, exact=[column for column in "xyz" if column in table])
    frame = survey.frame
    placed = shapely.transform(
        outlines, lambda xy: frame.to_crs(xy, WGS84).round(8) if frame.crs else frame.to_gis(xy).round(3)
    )
    write_outlines(placed, results.trees, folder / OUTLINES)
    write_layer(shapely.transform(outlines, frame.to_gis), results.trees, frame.gis_crs, folder / LAYER)

    trees = results.trees
    tabs = comparisons.write(results, trees, folder)
    if results.validation is not None and results.matches is not None:
        pairs = results.validation.rename(columns={"reading": "reference", "lai": "value"})
        pairs = pairs.assign(trait="lai", row=pairs.index, leaf=np.nan)
        rows = results.matches["tree"].map(pd.Series(trees.index, trees["tree"]))
        tabs[:0] = agreement_tab("Cross-validation", pairs, "The reading") + table_tab(
            "Readings", results.matches, rows
        )
    tabs += table_tab("Plots", results.plots) + table_tab("Missing", results.missing)
    traits = [name for name in ("lai", *TRAITS, *INDICES) if name in trees and trees[name].notna().any()]
    notes = [*results.summary, f"From {listed_names(survey.paths)}.", *NOTES]
    write_report(
        folder / REPORT,
        "Orchard survey",
        notes,
        trees,
        ["tree"],
        tabs,
        **_map(outlines, traits, around, ortho),
    )


def _map(
    outlines: np.ndarray, traits: list[str], around: Surroundings, ortho: Orthophoto | None
) -> dict[str, Any]:
    """In local metres or, over an orthophoto, in its pixels."""
    margin = np.sqrt(np.median(shapely.area(outlines))) / 2
    corners = shapely.get_coordinates(
        shapely.box(*shapely.total_bounds(outlines) + margin * np.array([-1, -1, 1, 1]))
    )
    places = shapely.get_coordinates(shapely.centroid(outlines))
    if not (ortho and (view := ortho.view(corners, MAP_PIXELS))):
        return map_panel(places, traits, around, outlines)

    def drawn(xy: np.ndarray) -> np.ndarray:
        return ortho.pixels(xy) * [1, -1]

    pixels, (left, top, right, bottom) = view
    marks = [(drawn(xy[None])[0], symbol, name) for xy, symbol, name in around.marks]
    around = Surroundings(shapely.transform(around.plots, drawn), around.plot_names, marks)
    metre = float(np.hypot(*np.diff(drawn(places[0] + np.array([[0, 0], [1, 0]])), axis=0)[0]))
    picture = pixels, np.array([left, -bottom, right, -top])
    return map_panel(drawn(places), traits, around, shapely.transform(outlines, drawn), picture, metre)
