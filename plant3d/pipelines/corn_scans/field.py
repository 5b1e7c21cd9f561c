"""`plant3d corn`: from a field scan to trait tables and a report."""

import datetime
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from plant3d.cloud import Unit, UpSetting
from plant3d.errors import InputError
from plant3d.geometry.frames import turned_line
from plant3d.geometry.measurable import ASSUMED_METRES, assumes_metres
from plant3d.geometry.rows import row_order
from plant3d.io import staged_results
from plant3d.io.outlines import read_outlines
from plant3d.io.paths import Checkpoint, Paths, clouds_by_place
from plant3d.pipelines.batches import model_workers
from plant3d.pipelines.corn_scans.field_clouds import export_plants as export
from plant3d.pipelines.corn_scans.field_clouds import write_plants
from plant3d.pipelines.corn_scans.field_plants import measure_field
from plant3d.pipelines.corn_scans.field_plots import corn_plots
from plant3d.pipelines.corn_scans.field_scan import FieldScan
from plant3d.pipelines.corn_scans.tables import (
    OWN_COLUMNS,
    TraitResults,
    corn_comparisons,
    trait_tables,
    write_results,
)
from plant3d.pipelines.file_names import LEAVES, MISSING, PLANTS, PLOTS, REPORT
from plant3d.pipelines.trials.dates import iso_date
from plant3d.pipelines.trials.flags import flags_line
from plant3d.pipelines.trials.layouts import Layout
from plant3d.pipelines.trials.names import PlantingMap, missing_line
from plant3d.predictors.phenotyper import Phenotyper
from plant3d.report import maps

CLOUD, EXPORTED = "plants.laz", "plants"


def corn(
    scans: Paths,
    out: str | Path,
    *,
    layout: str | Path | None = None,
    ids: str | Path | None = None,
    date: str | datetime.date | None = None,
    reference: str | Path | None = None,
    group: str | None = None,
    export_plants: bool = False,
    complete: bool = True,
    checkpoints: Sequence[Checkpoint] = (),
    device: str = "auto",
    unit: Unit | None = None,
    up: UpSetting = "auto",
    check: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> TraitResults:
    """Write `plants.csv`, `leaves.csv`, `plots.csv`, `plants.laz` and `report.html`, all or none.

    A scan from above gives the plots' canopy traits, with no plants and no cloud.

    Args:
        scans: The registered stations of one field, or their folder.
        layout: Plot outlines, whose properties are copied into every table.
        ids: A planting map or an earlier `plants.csv`. Its plants that are not found go to `missing.csv`.
        reference: Hand measurements by `plant`, and perhaps `leaf`, for `agreement.csv`.
        group: A property of the layout, for `groups.csv`.
        export_plants: Also write each plant's measured points to `plants/`, for training.
        check: Refuse stations that do not line up.
    """
    out, day = Path(out), iso_date(date)
    paths = list({path.resolve(): path for path in clouds_by_place(scans, out)}.values())
    outlines = read_outlines(Path(layout)) if layout else None
    planting = PlantingMap.read(Path(ids)) if ids else None
    comparisons = corn_comparisons(reference, group)
    models = Phenotyper.load(checkpoints, device, complete)
    names = [PLANTS, LEAVES, PLOTS, CLOUD, REPORT, *[MISSING] * bool(ids), *comparisons.names]
    with (
        staged_results(out, names, overwrite, [*paths, layout, ids, reference, *checkpoints]) as folder,
        model_workers(jobs, scheduler, folder, device),
    ):
        (scratch := folder / ".work").mkdir()
        scan = FieldScan(paths, scratch, unit, up, check)
        plots = Layout.over(scan.area, outlines, Path(layout), OWN_COLUMNS) if outlines and layout else None
        comparisons.find_group(plots.labels.columns if plots else [], "--layout")
        if planting:  # a map of another field should fail now, not after the work
            planting.places.placed_in(scan.area)
        field = measure_field(scan, models, check)
        if not field.measured and not field.canopy_only:
            raise InputError(f"No upright corn plant was found in {paths[0]}. Check --up and --unit.")

        stems = sorted(field.measured)
        local = field.feet[stems, :2]
        order = [stems[row] for row in row_order(local)]
        plants = [field.measured[stem] for stem in order]
        xy = field.feet[order, :2].astype(np.float64)
        numbers = np.arange(1, len(plants) + 1)
        given, missing = planting.name(xy, scan.area) if planting and plants else (numbers.tolist(), None)
        labels = pd.DataFrame({"plant": given, "number": numbers})
        plot = plots.locate(xy) if plots else np.zeros(len(xy), int)
        if plots:
            labels = labels.join(plots.labels.reindex(plot).reset_index(drop=True))

        results = trait_tables(labels.assign(date=day) if day else labels, plants)
        results.plots = corn_plots(field, results.plants, xy, plots, day)
        results.missing = missing
        results.report, results.summary = out / REPORT, _summary(results.plots, plot, missing, bool(plants))
        results.summary += [ASSUMED_METRES] * assumes_metres(scan.sample)
        results.summary += turned_line(scan.frame, scan.sample, "the scan")
        if plants:
            write_plants(scan, field, order, folder / CLOUD, scratch if export_plants else None)
        if plants and export_plants:
            export(scan, dict(zip(numbers.tolist(), given, strict=True)), scratch, folder / EXPORTED)
        around = plots.surroundings(group) if plots else maps.Surroundings()
        if planting and missing is not None:
            around.mark(maps.MISSING, planting.places_of(missing, scan.area), missing["plant"])
        write_results(results, plants, paths, scan.sample.simulated, comparisons, folder, (xy, around))
    return results


def _summary(
    plots: pd.DataFrame, plot: np.ndarray, missing: pd.DataFrame | None, has_plants: bool
) -> list[str]:
    lines = ["Few or no stems show, as in a scan from above, so only the plots' canopy was measured."] * (
        not has_plants
    )
    if len(known := plots.dropna(subset="lai")):
        lai = np.average(known["lai"], weights=known["ground_area_m2"])
        lines.append(f"LAI is {lai:.2f} over {known['ground_area_m2'].sum():,.1f} m².")
    if outside := int((plot < 0).sum()):
        lines.append(f"Plants outside every plot: {outside}.")
    return lines + flags_line(plots["flags"], "plots") + missing_line(missing)
