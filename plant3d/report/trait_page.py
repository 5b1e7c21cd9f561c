"""The report of corn plants' traits."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from plant3d.geometry.field.canopy import CANOPY_TRAITS
from plant3d.geometry.plant.traits import LEAF_TRAITS, PLANT_TRAITS
from plant3d.report.charts import growth_tab
from plant3d.report.maps import Surroundings, map_panel
from plant3d.report.pages import Tab, table_data, write_report
from plant3d.report.previews import Preview, cloud_data

VIEW_KEY = (
    "Organs are model-labelled, and added points are a model's guess. Lines: midribs. Disc: the soil. "
    "Drag to turn, with Shift to move; click a leaf."
)
TRAITS = ("leaf_area_m2", *(name for name in PLANT_TRAITS[:6] if name != "leaf_area_m2"))


def write_page(
    path: Path,
    notes: Sequence[str],
    plants: pd.DataFrame,
    leaves: pd.DataFrame,
    previews: Sequence[Preview],
    tabs: Sequence[Tab],
    field: tuple[np.ndarray, Surroundings] | None = None,
) -> None:
    """`leaves` are in the order of `plants`. Those of a `field` have (N, 2) places, in metres."""
    columns = ["leaf", *LEAF_TRAITS, "flags"]
    lines = iter(table_data(leaves[columns])["data"])
    by_plant = [list(islice(lines, count)) for count in plants["leaf_count"]]
    growth = growth_tab(plants, plants["date"], "Date", TRAITS) if "date" in plants else []
    panels = map_panel(field[0], TRAITS, field[1]) if field else {}
    panels |= {
        "clouds": cloud_data(previews),
        "leaves": {"columns": columns, "byRow": by_plant},
        "viewKey": VIEW_KEY,
    }
    write_report(path, "Corn traits", notes, plants, ["plant", "date"], [*growth, *tabs], **panels)


def write_canopy_page(
    path: Path, notes: Sequence[str], plots: pd.DataFrame, outlines: np.ndarray, tabs: Sequence[Tab]
) -> None:
    """For a scan that shows no single plants. The plots' (P,) `outlines` may be missing."""
    middles = shapely.get_coordinates(shapely.centroid(outlines))
    panels = map_panel(middles, CANOPY_TRAITS, outlines=outlines) if len(outlines) else {}
    write_report(path, "Corn canopy", notes, plots.dropna(axis=1, how="all"), ["plot"], tabs, **panels)
