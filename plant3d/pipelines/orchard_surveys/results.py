"""What `plant3d orchard` returns, and how it is written."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from plant3d.io.crs import WGS84
from plant3d.io.outlines import write_outlines
from plant3d.io.tables.writing import write_table
from plant3d.pipelines.file_names import MISSING, PLOTS, REPORT
from plant3d.pipelines.orchard_surveys.cloud import SurveyCloud
from plant3d.pipelines.orchard_surveys.ortho import Orthophoto
from plant3d.pipelines.orchard_surveys.trees import TRAITS
from plant3d.report.orchard_page import write_orchard_page

TREES, OUTLINES, MATCHES, CALIBRATION, EXPORTED = (
    "trees.csv",
    "trees.geojson",
    "matches.csv",
    "calibration.ckpt",
    "trees",
)
MEASURES = (*TRAITS, "lai", "lai_low", "lai_high", "field_lai")
OWN_COLUMNS = {"tree", "date", "x", "y", "z", "outside_range", "tree_count", *MEASURES}
MAP_PIXELS = 2000


@dataclass
class OrchardResults:
    """The tables as written, the report's path, and a few lines that sum them up.

    Attributes:
        validation: For each tree with a reading, that `reading`, and the `lai` that the other readings give it.
    """

    trees: pd.DataFrame
    report: Path
    matches: pd.DataFrame | None = None
    validation: pd.DataFrame | None = None
    plots: pd.DataFrame | None = None
    missing: pd.DataFrame | None = None
    summary: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def write_results(
    results: OrchardResults,
    outlines: np.ndarray,
    survey: SurveyCloud,
    ortho: Orthophoto | None,
    title: str,
    folder: Path,
) -> None:
    """`outlines` (N,) are the crowns in the survey's local coordinates."""
    results.trees = results.trees.round(dict.fromkeys(MEASURES, 3))
    tables = {TREES: results.trees, MATCHES: results.matches, PLOTS: results.plots, MISSING: results.missing}
    for name, table in tables.items():
        if table is not None:
            write_table(table, folder / name, exact=[column for column in "xyz" if column in table])
    frame = survey.frame
    placed = shapely.transform(
        outlines, lambda xy: frame.to_crs(xy, WGS84).round(8) if frame.crs else frame.to_map(xy).round(3)
    )
    write_outlines(placed, results.trees, folder / OUTLINES)

    low, high = np.reshape(shapely.total_bounds(outlines), (2, 2)) + np.array([[-1], [1]]) * survey.radius
    view = (
        ortho.view(np.array([low, high, [low[0], high[1]], [high[0], low[1]]]), MAP_PIXELS) if ortho else None
    )
    if ortho and view:
        picture, box = view
        drawn = shapely.transform(outlines, lambda xy: ortho.pixels(xy) - box[:2])
        size = box[2:] - box[:2]
    else:
        picture, drawn = None, shapely.transform(outlines, lambda xy: xy * [1, -1])
        corner, far = np.reshape(shapely.total_bounds(drawn), (2, 2))
        drawn, size = shapely.transform(drawn, lambda xy: xy - corner), far - corner
    write_orchard_page(
        folder / REPORT,
        title=title,
        notes=results.summary,
        tables={
            "trees": results.trees,
            "validation": results.validation,
            "matches": results.matches,
            "plots": results.plots,
        },
        traits=[name for name in ("lai", *TRAITS) if name in results.trees],
        outlines=drawn,
        size=size,
        picture=picture,
    )
