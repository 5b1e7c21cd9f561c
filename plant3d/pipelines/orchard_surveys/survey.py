"""`plant3d orchard`: from a UAV survey to each tree's size and leaf area index."""

import datetime
from collections.abc import Iterable, Sequence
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
from plant3d.geometry.orchard.planting import row_gaps, trees_per_hectare
from plant3d.geometry.rows import row_order
from plant3d.io import staged_results
from plant3d.io.bands import Bands
from plant3d.io.images import open_map
from plant3d.io.outlines import read_outlines
from plant3d.io.outputs import file_digest
from plant3d.io.paths import Checkpoint, Paths, clouds_by_place
from plant3d.pipelines.file_names import MISSING, PLOTS, REPORT
from plant3d.pipelines.orchard_surveys import results as files
from plant3d.pipelines.orchard_surveys.cloud import SurveyCloud
from plant3d.pipelines.orchard_surveys.export import TreeExport, crown_image
from plant3d.pipelines.orchard_surveys.numbered_cloud import write_numbered
from plant3d.pipelines.orchard_surveys.ortho import Orthophoto
from plant3d.pipelines.orchard_surveys.rasters import HeightMosaic
from plant3d.pipelines.orchard_surveys.readings import MATCHED, Readings
from plant3d.pipelines.orchard_surveys.results import OrchardResults, write_results
from plant3d.pipelines.orchard_surveys.trees import TRAITS, FoundTree, find_trees, tree_table
from plant3d.pipelines.trials.comparisons import Comparisons
from plant3d.pipelines.trials.dates import iso_date
from plant3d.pipelines.trials.flags import as_column, flags_line, raised
from plant3d.pipelines.trials.layouts import SCANNED, Layout, plot_table
from plant3d.pipelines.trials.names import PlantingMap, missing_line
from plant3d.report import maps
from plant3d.report.maps import Surroundings
from plant3d.workers import workers

if TYPE_CHECKING:
    from plant3d.pipelines.orchard_surveys.estimator import Estimator

NO_LAI = (
    "There is no LAI, since that needs readings from your own trees. Measure 20 or more, sparse and dense, "
    "and pass them with --field-lai; or pass an earlier calibration.ckpt with --checkpoint."
)
POOR_R2 = 0.3
CROWN_WIDTHS_M = 0.5, 30


def orchard(
    cloud: Paths,
    out: str | Path,
    *,
    dtm: str | Path | None = None,
    crown_width: float | None = None,
    ortho: str | Path | None = None,
    bands: Bands = None,
    field_lai: str | Path | None = None,
    checkpoints: Sequence[Checkpoint] = (),
    layout: str | Path | None = None,
    ids: str | Path | None = None,
    date: str | datetime.date | None = None,
    reference: str | Path | None = None,
    group: str | None = None,
    export_trees: bool = False,
    export_cloud: bool = False,
    device: str = "auto",
    unit: Unit | None = None,
    up: UpSetting = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> OrchardResults:
    """Write `trees.csv`, `trees.gpkg`, `trees.geojson`, `chm.tif`, `gaps.csv` and `report.html`, all or none.

    Args:
        cloud: The survey, with its ground: clouds, their folder, or DSM or CHM GeoTIFFs.
        dtm: A GeoTIFF of the terrain, in place of the ground that is found.
        crown_width: The usual width in metres, where crowns come out split or joined.
        ortho: Its orthophoto, for the map, the trees' crops, and NDVI and NDRE.
        bands: What the orthophoto's bands are, in order, if it does not say: `blue,green,red,nir`.
        field_lai: Readings of some trees. With them come every tree's LAI, `matches.csv` and `calibration.ckpt`.
        checkpoints: In their place, one earlier calibration or `citrus_lai` model.
        layout: Plot outlines, whose properties are copied into the tables and summed up in `plots.csv`.
        ids: A planting map or an earlier `trees.csv`, which seeds and names the crowns. The rest go to `missing.csv`.
        reference: Hand measurements by `tree`, for `agreement.csv`.
        group: A property of the layout, for `groups.csv`.
        export_trees: Also write each tree's crop and cloud to `trees/`, for training.
        export_cloud: Also write `trees.laz`, the survey with each point's `tree`.
    """
    if bands and not ortho:
        raise InputError("--bands describes the orthophoto. Pass --ortho too, or leave it out.")
    if crown_width is not None and not CROWN_WIDTHS_M[0] <= crown_width <= CROWN_WIDTHS_M[1]:
        raise InputError(
            f"--crown-width is in metres, from {CROWN_WIDTHS_M[0]} to {CROWN_WIDTHS_M[1]}, not {crown_width}."
        )
    out, day = Path(out), iso_date(date)
    paths = list({path.resolve(): path for path in clouds_by_place(cloud, out)}.values())
    readings = Readings.read(Path(field_lai)) if field_lai else None
    planting = PlantingMap.read(Path(ids), "tree") if ids else None
    outlines = read_outlines(Path(layout)) if layout else None
    comparisons = Comparisons(reference, group, "tree", [*TRAITS, *files.INDICES, "lai"])
    estimator = _estimator(readings is not None, checkpoints, ortho is not None, device)
    names = [
        files.TREES,
        files.OUTLINES,
        files.LAYER,
        files.CHM,
        files.GAPS,
        REPORT,
        *[files.CLOUD] * export_cloud,
        *[f"{files.EXPORTED}/{files.TREES}"] * export_trees,
    ]
    names += (
        [files.CALIBRATION, files.MATCHES] * bool(readings) + [PLOTS] * bool(layout) + [MISSING] * bool(ids)
    )
    with (
        open_map(Path(ortho), bands) if ortho else nullcontext() as image,
        staged_results(
            out,
            names + comparisons.names,
            overwrite,
            [*paths, dtm, ortho, field_lai, layout, ids, reference, *checkpoints],
        ) as folder,
        workers(jobs, scheduler, folder),
    ):
        (scratch := folder / ".work").mkdir()
        survey = SurveyCloud(
            paths,
            scratch,
            unit,
            up,
            dtm=Path(dtm) if dtm else None,
            crown_width=crown_width,
            keep_slots=export_cloud,
        )
        if estimator:
            estimator.check(survey, checkpoints[0] if checkpoints else field_lai)
        photo = Orthophoto(image, Path(ortho), survey) if image and ortho else None
        plots = (
            Layout.over(survey.area, outlines, Path(layout), files.OWN_COLUMNS)
            if outlines and layout
            else None
        )
        comparisons.find_group(plots.labels.columns if plots else [], "--layout")
        around = plots.surroundings(group) if plots else Surroundings()
        planted = planting.places.placed_in(survey.area) if planting else None
        if readings and readings.places:  # a file about another orchard should fail now, not after the work
            readings.places.placed_in(survey.area)
        export = TreeExport(survey, photo, scratch) if export_trees else None
        mosaic, owner = (
            HeightMosaic(scratch, survey.cell),
            np.zeros(survey.points.slots * export_cloud, np.uint32),
        )
        trees, xy, crowns, order = _measure(
            survey, find_trees(survey, planted, mosaic), photo, estimator, export, owner
        )
        mosaic.write(survey.frame, folder / files.CHM)

        results = OrchardResults(trees, report=out / REPORT)
        _add_stand(results, xy, crowns, survey, around)
        if export_cloud:
            write_numbered(survey, np.append(0, np.argsort(order) + 1)[owner], folder / files.CLOUD)
            trees.insert(1, "number", trees["tree"])
        if planting:
            reach = np.maximum(trees["crown_length_m"].to_numpy() / 2, trees["crown_width_m"].median() / 2)
            trees["tree"], results.missing = planting.name(xy, survey.area, reach)
            results.summary += missing_line(results.missing)
            around.mark(
                maps.MISSING, planting.places_of(results.missing, survey.area), results.missing["tree"]
            )
        if day:
            trees.insert(1, "date", day)
        if estimator:
            _add_lai(results, estimator, readings, order, xy, survey, folder)
            if readings and readings.places and results.matches is not None:
                unused = (results.matches["status"] != MATCHED).to_numpy()[readings.placed]
                around.mark(
                    maps.LEFT_OUT,
                    readings.places.placed_in(survey.area)[unused],
                    readings.lai[readings.placed][unused],
                )
        else:
            results.summary.append(NO_LAI)
        if plots:
            _add_plots(results, plots, xy, day)
        results.trees["flags"] = results.trees.pop("flags")
        results.summary += flags_line(results.trees["flags"], "trees")
        if export and (left_out := len(trees) - export.write(order, results.trees, folder / files.EXPORTED)):
            results.summary.append(f"Not exported, since they lie beyond the orthophoto: {left_out} trees.")
        results.summary += [ASSUMED_METRES] * survey.assumes_metres
        results.summary += turned_line(survey.frame, survey.sample, "the survey")
        if not survey.sample.crs:
            results.summary.append(
                f"The cloud has no CRS, so the outlines and {files.CHM} are in its own coordinates."
            )
        write_results(results, crowns, survey, photo, around, comparisons, folder)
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
    found: Iterable[FoundTree],
    photo: Orthophoto | None,
    estimator: "Estimator | None",
    export: TreeExport | None,
    owner: np.ndarray,
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
    """The trees' table, local middles and outlines, along the rows; and each one's number in the order of finding.

    That number, from 1, is also noted for each stored point in `owner`, unless it is empty.
    """
    traits, flags, crowns = [], [], []
    for number, tree in enumerate(found):
        traits.append(tree.traits | (photo.indices(tree.xyz[:, :2]) if photo else {}))
        flags.append(tree.flags)
        crowns.append(tree.shape.outline)
        if len(owner):
            owner[tree.slots] = number + 1
        if estimator:
            source = photo if estimator.predictor.knows_photos else None
            estimator.add(
                tree, crown_image(tree, survey, source) if estimator.needs_image else None, survey.density
            )
        if export:
            export.keep(number, tree)
    if not traits:
        raise InputError(
            f"No tree was found in {survey.paths[0]}. Check --up and --unit, and that it still has its ground."
        )
    xy = shapely.get_coordinates(shapely.centroid(crowns))
    apart = np.median(KDTree(xy).query(xy, 2)[0][:, 1]) if len(xy) > 1 else 1.0
    order = row_order(xy, scale=3 * apart)
    table = pd.DataFrame({"tree": np.arange(1, len(xy) + 1)} | survey.frame.map_table(xy[order], 3))
    measured = tree_table(traits, flags, np.array(crowns)).iloc[order].reset_index(drop=True)
    return table.join(measured), xy[order], np.array(crowns)[order], order


def _add_stand(
    results: OrchardResults, xy: np.ndarray, crowns: np.ndarray, survey: SurveyCloud, around: Surroundings
) -> None:
    """The gaps in the rows, and the summary's first lines."""
    trees, density, gaps = results.trees, trees_per_hectare(xy), row_gaps(xy)
    inner = shapely.buffer(
        crowns, -trees["crown_width_m"].to_numpy() / 6
    )  # under a crown, a gap is two trees joined
    gaps = np.delete(gaps, shapely.STRtree(inner).query(shapely.points(gaps), "within")[0], axis=0)
    around.mark(maps.MISSING, gaps, [""] * len(gaps))
    results.gaps = pd.DataFrame(
        {"gap": np.arange(1, len(gaps) + 1)} | survey.frame.map_table(gaps, 2)
    ).assign(flags="")
    results.summary.append(
        f"Measured {len(trees):,} {'simulated' if survey.simulated else 'surveyed'} tree{'s' * (len(trees) != 1)}. "
        f"The median crown is {(trees['crown_length_m'] + trees['crown_width_m']).median() / 2:.1f} m wide"
        + (f", at {density:,.0f} trees a hectare." if np.isfinite(density) else ".")
    )
    results.summary += [f"Gaps in the rows, listed in {files.GAPS}: {len(gaps):,}."] * bool(len(gaps))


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
    outside = results.trees["outside_range"].to_numpy(bool)
    results.trees.loc[outside, "flags"] = (results.trees["flags"][outside] + ";outside_range").str.lstrip(";")


def _add_plots(results: OrchardResults, plots: Layout, xy: np.ndarray, date: str | None) -> None:
    trees, plot = results.trees, plots.locate(xy)
    traits = trees[[name for name in (*TRAITS, *files.INDICES, "lai") if name in trees]]
    results.plots = plot_table(traits, plot, plots.labels, plots.area_m2, plots.scanned_share, "tree", date)
    results.plots["flags"] = as_column(raised(cut_by_edge=share < SCANNED) for share in plots.scanned_share)
    results.trees = trees[["tree"]].join(
        [plots.labels.reindex(plot).reset_index(drop=True), trees.drop(columns="tree")]
    )
    if outside := int((plot < 0).sum()):
        results.summary.append(f"Trees outside every plot: {outside}.")
