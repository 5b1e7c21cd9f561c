"""`plant3d orchard`: from a UAV survey to each tree's size and leaf area index."""

import datetime
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from plant3d.cloud import Unit, UpSetting
from plant3d.errors import InputError
from plant3d.geometry.frames import turned_line
from plant3d.geometry.measurable import ASSUMED_METRES
from plant3d.geometry.rows import row_order
from plant3d.io import staged_results
from plant3d.io.bands import Bands
from plant3d.io.images import open_map
from plant3d.io.outlines import read_outlines
from plant3d.io.outputs import file_digest
from plant3d.io.paths import Checkpoint, readable
from plant3d.pipelines.file_names import MISSING, PLOTS, REPORT
from plant3d.pipelines.orchard_surveys import results as files
from plant3d.pipelines.orchard_surveys.cloud import SurveyCloud
from plant3d.pipelines.orchard_surveys.export import TreeExport, crown_image
from plant3d.pipelines.orchard_surveys.ortho import Orthophoto
from plant3d.pipelines.orchard_surveys.readings import MATCHED, Readings
from plant3d.pipelines.orchard_surveys.results import OrchardResults, write_results
from plant3d.pipelines.orchard_surveys.trees import TRAITS, find_trees
from plant3d.pipelines.trials.dates import iso_date
from plant3d.pipelines.trials.layouts import Layout, plot_table
from plant3d.pipelines.trials.names import PlantingMap, missing_line

if TYPE_CHECKING:
    from plant3d.pipelines.orchard_surveys.estimator import Estimator

NO_LAI = (
    "There is no LAI, since that needs readings from your own trees. Measure 20 or more, sparse and dense, "
    "and pass them with --field-lai; or pass an earlier calibration.ckpt with --checkpoint."
)
POOR_R2 = 0.3


def orchard(
    cloud: str | Path,
    out: str | Path,
    *,
    ortho: str | Path | None = None,
    bands: Bands = None,
    field_lai: str | Path | None = None,
    checkpoints: Sequence[Checkpoint] = (),
    layout: str | Path | None = None,
    ids: str | Path | None = None,
    date: str | datetime.date | None = None,
    export_trees: bool = False,
    device: str = "auto",
    unit: Unit | None = None,
    up: UpSetting = "auto",
    overwrite: bool = False,
) -> OrchardResults:
    """Write `trees.csv`, `trees.geojson` and `report.html`, all or none.

    Args:
        cloud: The survey, with its ground.
        ortho: Its orthophoto, for the map and the trees' crops.
        bands: What the orthophoto's bands are, in order, if it does not say: `blue,green,red,nir`.
        field_lai: Readings of some trees. With them come every tree's LAI, `matches.csv` and `calibration.ckpt`.
        checkpoints: In their place, one earlier calibration or `citrus_lai` model.
        layout: GeoJSON plot outlines, whose properties are copied into the tables and summed up in `plots.csv`.
        ids: A planting map or an earlier `trees.csv`. Its trees that are not found go to `missing.csv`.
        export_trees: Also write each tree's crop and cloud to `trees/`, for training.
    """
    if bands and not ortho:
        raise InputError("--bands describes the orthophoto. Pass --ortho too, or leave it out.")
    cloud, out, day = Path(cloud), Path(out), iso_date(date)
    readings = Readings.read(Path(field_lai)) if field_lai else None
    planting = PlantingMap.read(Path(ids), "tree") if ids else None
    outlines = read_outlines(Path(layout)) if layout else None
    estimator = _estimator(readings is not None, checkpoints, ortho is not None, device)
    names = [files.TREES, files.OUTLINES, REPORT, *[f"{files.EXPORTED}/{files.TREES}"] * export_trees]
    names += (
        [files.CALIBRATION, files.MATCHES] * bool(readings) + [PLOTS] * bool(layout) + [MISSING] * bool(ids)
    )
    with (
        open_map(Path(ortho), bands) if ortho else nullcontext() as image,
        staged_results(out, names, overwrite, [cloud, ortho, field_lai, layout, ids, *checkpoints]) as folder,
    ):
        (scratch := folder / ".work").mkdir()
        survey = SurveyCloud(cloud, scratch, unit, up)
        if estimator:
            estimator.check(survey, checkpoints[0] if checkpoints else field_lai)
        photo = Orthophoto(image, Path(ortho), survey) if image and ortho else None
        plots = (
            Layout.over(survey.area, outlines, Path(layout), files.OWN_COLUMNS)
            if outlines and layout
            else None
        )
        for places in (planting and planting.places, readings and readings.places):
            if places:  # a file about another orchard should fail now, not after the work
                places.placed_in(survey.area)
        export = TreeExport(survey, photo, scratch) if export_trees else None
        trees, xy, crowns, order = _measure(survey, photo, estimator, export, cloud)

        results = OrchardResults(trees, out / REPORT)
        kind = "simulated" if survey.simulated else "surveyed"
        results.summary.append(f"Measured {len(trees):,} {kind} tree{'s' * (len(trees) != 1)}.")
        if planting:
            trees["tree"], results.missing = planting.name(xy, survey.area, farthest_m=survey.radius)
            results.summary += missing_line(results.missing)
        if day:
            trees.insert(1, "date", day)
        if estimator:
            _add_lai(results, estimator, readings, order, xy, survey, folder)
        else:
            results.summary.append(NO_LAI)
        if plots:
            _add_plots(results, plots, xy, day)
        if export and (left_out := len(trees) - export.write(order, results.trees, folder / files.EXPORTED)):
            results.summary.append(f"Not exported, since they lie beyond the orthophoto: {left_out} trees.")
        results.summary += [ASSUMED_METRES] * survey.assumes_metres
        results.summary += turned_line(survey.frame, survey.sample, "the survey")
        if not survey.sample.crs:
            results.summary.append(
                f"The cloud has no CRS, so {files.OUTLINES} is in the cloud's own coordinates."
            )
        write_results(results, crowns, survey, photo, readable(cloud.name), folder)
    return results


def _estimator(
    calibrate: bool, checkpoints: Sequence[Checkpoint], has_ortho: bool, device: str
) -> "Estimator | None":
    if not (calibrate or checkpoints):
        return None
    if calibrate + len(checkpoints) > 1:
        raise InputError("The LAI can come from --field-lai or from one --checkpoint. Give only one of them.")
    from plant3d.pipelines.orchard_surveys.estimator import Estimator  # only LAI needs torch

    estimator = Estimator.to_calibrate(device) if calibrate else Estimator.load(checkpoints[0], device)
    if estimator.needs_image and estimator.predictor.knows_photos and not has_ortho:
        raise InputError(f"{checkpoints[0]} was trained on crops of an orthophoto. Pass --ortho.")
    return estimator


def _measure(
    survey: SurveyCloud,
    photo: Orthophoto | None,
    estimator: "Estimator | None",
    export: TreeExport | None,
    path: Path,
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
    """The trees' table, local middles and outlines, along the rows; and each one's number in the order of finding."""
    traits, crowns = [], []
    for number, tree in enumerate(find_trees(survey)):
        traits.append(tree.traits)
        crowns.append(tree.shape.outline)
        if estimator:
            source = photo if estimator.predictor.knows_photos else None
            estimator.add(
                tree, crown_image(tree, survey, source) if estimator.needs_image else None, survey.density
            )
        if export:
            export.keep(number, tree)
    if not traits:
        raise InputError(
            f"No tree was found in {path}. Check --up and --unit, and that it still has its ground."
        )
    xy = shapely.get_coordinates(shapely.centroid(crowns))
    apart = np.median(KDTree(xy).query(xy, 2)[0][:, 1]) if len(xy) > 1 else 1.0
    order = row_order(xy, scale=3 * apart)
    table = pd.DataFrame({"tree": np.arange(1, len(xy) + 1)} | survey.frame.map_table(xy[order], 3))
    return table.join(pd.DataFrame([traits[row] for row in order])), xy[order], np.array(crowns)[order], order


def _add_lai(
    results: OrchardResults,
    estimator: "Estimator",
    readings: Readings | None,
    order: np.ndarray,
    xy: np.ndarray,
    survey: SurveyCloud,
    folder: Path,
) -> None:
    from plant3d.metrics.regression import lai_scores

    trees = results.trees
    if readings:
        matches = readings.match(trees, xy, survey.area)
        read = matches[matches["status"] == MATCHED].groupby("row")["lai"].mean()
        leave_one_out = estimator.calibrate(order[read.index].tolist(), read.to_numpy())
        estimator.save(folder / files.CALIBRATION, [] if survey.simulated else [file_digest(readings.path)])
        results.matches = matches.drop(columns="row")
        results.validation = pd.DataFrame(
            {"tree": trees["tree"][read.index], "reading": read, "lai": leave_one_out}
        )
        scores = lai_scores(leave_one_out, read.to_numpy())
        results.summary.append(
            f"LAI is calibrated on {len(read)} trees. The leave-one-out error is "
            f"{scores['mae']:.2f} on average, and R² is {scores['r2']:.2f}."
        )
        if scores["r2"] < POOR_R2:
            results.summary.append(
                f"That is hardly better than their mean. Check the readings' trees in {files.MATCHES}."
            )
        if unused := int((matches["status"] != MATCHED).sum()):
            results.summary.append(f"Readings left out, with the reason in {files.MATCHES}: {unused}.")
    results.trees = trees.join(estimator.estimates().iloc[order].reset_index(drop=True))
    if readings:
        results.trees["field_lai"] = read
    if outside := int(results.trees["outside_range"].sum()):
        results.summary.append(
            f"Trees unlike those that were read, whose LAI is less sure (outside_range): {outside}."
        )


def _add_plots(results: OrchardResults, plots: Layout, xy: np.ndarray, date: str | None) -> None:
    trees, plot = results.trees, plots.locate(xy)
    traits = trees[[name for name in (*TRAITS, "lai") if name in trees]]
    results.plots = plot_table(traits, plot, plots.labels, plots.area_m2, plots.scanned_share, "tree", date)
    results.trees = trees[["tree"]].join(
        [plots.labels.reindex(plot).reset_index(drop=True), trees.drop(columns="tree")]
    )
    if outside := int((plot < 0).sum()):
        results.summary.append(f"Trees outside every plot: {outside}.")
