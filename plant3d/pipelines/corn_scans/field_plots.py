"""`plots.csv` of a corn field: its plants' means, and the traits of its canopy."""

import numpy as np
import pandas as pd
import shapely

from plant3d.geometry.field.canopy import CELL, LEAST_GAP, canopy_traits, found_share, gap_fraction
from plant3d.geometry.plant.traits import PLANT_TRAITS
from plant3d.geometry.rows import planted_outline
from plant3d.pipelines.corn_scans.field_plants import FieldPlants
from plant3d.pipelines.corn_scans.flags import MOSTLY
from plant3d.pipelines.trials.flags import as_column, raised
from plant3d.pipelines.trials.layouts import SCANNED, Layout, plot_table

LEAST_FOUND = 0.6  # of a plot's canopy


def corn_plots(
    field: FieldPlants, plants: pd.DataFrame, xy: np.ndarray, layout: Layout | None, date: str | None
) -> pd.DataFrame:
    """A row for each plot of the `layout`, or one for all the `plants`, which stand at the (N, 2) local `xy`."""
    cells, planted = field.canopy, planted_outline(xy)
    plots = layout or Layout.whole(planted or _canopy_outline(cells))
    plot = plots.locate(xy) if layout else np.zeros(len(xy), int)
    # A single row has no width of its own.
    area_m2 = plots.area_m2 if layout or planted or not len(xy) else np.array([np.nan])
    means = plants[list(PLANT_TRAITS)].astype(float)
    table = plot_table(means, plot, plots.labels, area_m2, plots.scanned_share, "plant", date)

    within = cells.groupby(plots.locate(cells[["x", "y"]].to_numpy())).indices
    parts = [cells.iloc[within.get(number, [])] for number in range(len(table))]
    canopy = pd.DataFrame(
        canopy_traits(part, area, field.from_above) for part, area in zip(parts, area_m2, strict=True)
    )
    cut, missed = plots.scanned_share < SCANNED, np.array([found_share(part) < LEAST_FOUND for part in parts])
    canopy.loc[cut, ["cover", "canopy_volume_m3"]] = np.nan
    table["lai"] = table["lai"].mask(missed)
    table["plant_count"] = (
        table["plant_count"].astype("Int64").mask(missed) if missed.any() else table["plant_count"]
    )
    flags = (
        raised(
            mostly_hidden=table["synthetic_share"][number] > MOSTLY,
            cut_by_edge=cut[number],
            plants_missed=missed[number],
            ground_unseen=field.from_above and gap_fraction(part) <= LEAST_GAP,
        )
        for number, part in enumerate(parts)
    )
    return table.join(canopy).assign(flags=as_column(flags))


def _canopy_outline(cells: pd.DataFrame) -> shapely.Polygon:
    tall = cells[cells["top"] > 0.3 * cells["top"].quantile(0.99)] if cells["top"].quantile(0.99) else cells
    return shapely.multipoints(tall[["x", "y"]].to_numpy()).convex_hull.buffer(CELL / 2, join_style="mitre")
