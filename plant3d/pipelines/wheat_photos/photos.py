"""`plant3d wheat`: from photos of potted plants to leaf counts, growth stages and plants in 3D."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plant3d.errors import InputError
from plant3d.geometry.silhouette import outline_of
from plant3d.io import staged_results, write
from plant3d.io.bands import Bands
from plant3d.io.datasets.descriptions import Description
from plant3d.io.images import Photo, read_image
from plant3d.io.outputs import file_stems
from plant3d.io.paths import Checkpoint, Paths, find_images
from plant3d.io.tables.sensor_logs import DAY, SensorLog
from plant3d.io.tables.writing import write_table
from plant3d.pipelines.batches import each_file, model_workers
from plant3d.pipelines.file_names import PLANTS, REPORT
from plant3d.pipelines.trials.comparisons import Comparisons, Results
from plant3d.pipelines.trials.flags import as_column, flags_line, raised
from plant3d.pipelines.wheat_photos.catalogue import catalogue, copied_columns
from plant3d.pipelines.wheat_photos.columns import COUNTS, PHOTO_COLUMNS, SIZES, STAGE_COLUMNS
from plant3d.pipelines.wheat_photos.side_views import (
    greened,
    is_grey,
    mask_traits,
    organs_on,
    view_flags,
    write_mask,
)
from plant3d.pipelines.wheat_photos.stages import CODES, code_of, plant_stages, too_early
from plant3d.pipelines.wheat_photos.turntables import ENOUGH_VIEWS, Visit, carve_visit, plant_row, visits
from plant3d.predictors.checkpoints import own_or_bundled
from plant3d.predictors.plant_masks import bundled_masker
from plant3d.predictors.wheat_reconstruction import bundled_method
from plant3d.report.pages import table_tab
from plant3d.report.wheat_page import Shown, shown, small_copy, write_wheat_page

PHOTOS, STAGES, CLOUDS, MASKS = "photos.csv", "stages.csv", "clouds", "masks"
FACTS = [*COUNTS, *SIZES, "greenness", "zadoks", "cloud", "flags"]


@dataclass
class WheatResults(Results):
    """The tables as written."""

    photos: pd.DataFrame = field(default_factory=pd.DataFrame)
    stages: pd.DataFrame = field(default_factory=pd.DataFrame)
    plants: pd.DataFrame | None = None


def wheat(
    photos: Paths,
    out: str | Path,
    *,
    manifest: str | Path | None = None,
    sensors: str | Path | None = None,
    mm_per_pixel: float | None = None,
    reference: str | Path | None = None,
    group: str | None = None,
    method: str | None = None,
    bands: Bands = None,
    checkpoints: Sequence[Checkpoint] = (),
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> WheatResults:
    """Write `photos.csv`, `stages.csv`, `masks/`, `clouds/` and `report.html`; and `plants.csv` of carved plants.

    Args:
        photos: Side views of one plant each, or folders of them.
        manifest: Each `image`'s `plant`, `time`, `sowing_date`, `mm_per_pixel` and `angle_deg`, in place of folders and
            EXIF. Its other columns are copied into the tables.
        sensors: A log of temperature and soil humidity.
        mm_per_pixel: At the plant. Without it no length is given in metres, and each cloud is 1 tall.
        reference: Hand measurements by `image`, for `agreement.csv`.
        group: A column of the manifest, for `groups.csv`.
        method: Which bundled model makes the clouds: `grass` or `paper`.
        bands: What a TIFF's bands are, in order, if it does not say: `blue,green,red,nir`.
    """
    out = Path(out)
    images = find_images(photos, out)
    paths = list(images.values())
    stems = dict(zip(paths, file_stems(name.rpartition(".")[0] for name in images), strict=True))
    table, doubts = catalogue(images, Path(manifest) if manifest else None, mm_per_pixel)
    comparisons = Comparisons(
        reference, group, "image", [*SIZES, "leaf_count", *COUNTS, "greenness", "zadoks"]
    )
    comparisons.find_group(copied_columns(table), "--manifest")
    log = SensorLog.read(Path(sensors)) if sensors else None
    detector, builder = own_or_bundled(
        checkpoints, {"wheat_detection": "bundled", "wheat_reconstruction": bundled_method(method)}, device
    )
    masker = bundled_masker(device)
    turntables = [
        visit
        for visit in visits(table)
        if visit.photos["angle_deg"].nunique() >= ENOUGH_VIEWS and visit.photos["angle_deg"].notna().all()
    ]
    to_carve = {paths[row] for visit in turntables for row in visit.photos.index}
    scales = dict(zip(paths, table["mm_per_pixel"] / 1000, strict=True))

    def measure(path: Path) -> tuple[dict[str, Any], Shown]:
        image = Photo(pixels := read_image(path, bands=bands))
        outline = outline_of(masker(pixels))
        write_mask(outline.mask, folder / MASKS / f"{stems[path]}.png")
        facts: dict[str, Any] = {"flags": view_flags(outline, grey := is_grey(pixels))}
        found = cloud = None
        if outline.plants == 1:
            found = organs_on(detector, greened(pixels, outline.mask) if grey else pixels, outline.mask)
            facts["flags"] += raised(no_leaves_found=not len(found.boxes))
        if found and len(found.boxes):
            facts |= mask_traits(outline, pixels, scales[path])
            facts |= dict(zip(COUNTS, np.bincount(found.classes, minlength=len(COUNTS)), strict=True))
            facts["zadoks"] = code_of(found, outline.mask)
            if path not in to_carve and (plant := builder.from_photo(image, found)):
                height = np.nan_to_num(facts.get("height_m", np.nan), nan=1)
                cloud, facts["cloud"] = (
                    replace(plant.cloud, xyz=plant.cloud.xyz / plant.height * height),
                    f"{stems[path]}.laz",
                )
                write(cloud, folder / CLOUDS / facts["cloud"])
        return facts, shown(image, found, cloud, len(images), outline.mask)

    names = [
        PHOTOS,
        STAGES,
        REPORT,
        *[PLANTS] * bool(turntables),
        *(f"{MASKS}/{stem}.png" for stem in stems.values()),
    ]
    names += [f"{CLOUDS}/{stem}.laz" for path, stem in stems.items() if path not in to_carve]
    names += comparisons.names
    inputs = [*paths, manifest, sensors, reference, *checkpoints]
    with (
        staged_results(out, names, overwrite, inputs) as folder,
        model_workers(jobs, scheduler, folder, device),
    ):
        done, failures = each_file(measure, paths, "Measuring", 0.3)
        results = WheatResults(failures=failures)
        if read := {row: done[path] for row, path in enumerate(paths) if path in done}:
            carved = _carve(
                turntables, read, [folder / MASKS / f"{stem}.png" for stem in stems.values()], folder, results
            )
            facts = pd.DataFrame([facts for facts, _ in read.values()], list(read), FACTS)
            _tabulate(table.join(facts, how="inner"), copied_columns(table), log, results)
            results.report = out / REPORT
            results.summary += doubts + [
                f"Carved {len(carved)} plants from their views; see {PLANTS}."
            ] * bool(carved)
            results.plants = pd.DataFrame(carved) if carved else None
            for name, written in {
                PHOTOS: results.photos,
                STAGES: results.stages,
                PLANTS: results.plants,
            }.items():
                if written is not None:
                    write_table(written, folder / name)
            _write_report(results, [read[row][1] for row in results.photos.index], comparisons, folder)
    return results


def _write_report(
    results: WheatResults, pictures: list[Shown], comparisons: Comparisons, folder: Path
) -> None:
    photos = results.photos.reset_index(drop=True)
    dated = photos.assign(date=photos["time"].dt.strftime("%Y-%m-%d").fillna(""))
    first = photos.reset_index().drop_duplicates(["plant", "time"]).set_index(["plant", "time"])["index"]
    showing = first.reindex(pd.MultiIndex.from_frame(results.stages[["plant", "not_after"]]))
    tabs = table_tab("Stages", results.stages, showing) + table_tab("Carved", results.plants)
    tabs += comparisons.write(results, dated, folder)
    notes = [*results.summary, *(f"Not measured: {failure}" for failure in results.failures)]
    write_wheat_page(folder / REPORT, "Wheat photos", notes, photos, pictures, tabs)


def _carve(
    turntables: list[Visit],
    read: dict[int, tuple[dict[str, Any], Shown]],
    masks: list[Path],
    folder: Path,
    results: WheatResults,
) -> list[dict[str, Any]]:
    """Write each visit's cloud, give it to its photos in `read`, and return the rows of `plants.csv`."""
    rows = []
    for visit in turntables:
        if (photos := visit.photos[visit.photos.index.isin(list(read))]).empty:
            continue
        try:
            carved = carve_visit(
                photos, [outline_of(read_image(masks[row])[..., 0] > 0) for row in photos.index]
            )
        except InputError as error:
            results.summary.append(f"Not carved: {error}")
            continue
        write(carved.cloud, folder / CLOUDS / f"{visit.stem}.laz")
        rows.append(plant_row(visit, carved, copied_columns(photos)))
        view = small_copy(carved.cloud, len(masks))
        for row in photos.index:
            read[row] = (
                read[row][0] | {"cloud": f"{visit.stem}.laz"},
                read[row][1]._replace(cloud=view),
            )
    return rows


def _tabulate(table: pd.DataFrame, copied: list[str], log: SensorLog | None, results: WheatResults) -> None:
    table = table.sort_values(["plant", "time", "image"]).astype(dict.fromkeys([*COUNTS, "zadoks"], "Int64"))
    table["days_after_sowing"] = ((table["time"] - table["sowing_date"]) / DAY).round(2)
    table["leaf_count"] = table["unfolded_leaves"] + table["folded_leaves"]
    weather = pd.DataFrame(
        [_weather(log, *times) for times in table[["sowing_date", "time"]].itertuples(index=False)],
        table.index,
    )
    table = table.join(weather.reindex(columns=["degree_days", "temperature_c", "humidity_pct"]).round(1))
    conflict = too_early(table)
    table["zadoks"] = table["zadoks"].mask(conflict)

    courses, mixed = [], []
    for name, photos in table.dropna(subset=["time", "zadoks"]).groupby("plant"):
        if course := plant_stages(photos):
            table.loc[course[0].index, "zadoks"] = course[0]
            labels = {
                column: photos[column].iloc[0] if photos[column].nunique() == 1 else None for column in copied
            }
            courses.append(course[1].assign(**labels, flags=""))
        else:
            mixed.append(str(name))
    stages = pd.concat(courses, ignore_index=True) if courses else pd.DataFrame()
    results.stages = stages.reindex(columns=["plant", *copied, *STAGE_COLUMNS[1:], "flags"])
    table["flags"] = as_column(
        own + raised(stage_conflict=odd) for own, odd in zip(table["flags"], conflict, strict=True)
    )
    table["description"] = [_describe(row) for _, row in table.iterrows()]
    results.photos = table[["image", "plant", *copied, *PHOTO_COLUMNS]]

    simulated = "simulated " * all(Path(name).name.startswith("sim_") for name in table["image"])
    remarks = {
        f"Photos without a time, and so left out of {STAGES}: {(undated := table['time'].isna().sum())}.": undated,
        f"Left out of {STAGES}, since their photos do not look like one plant's: {', '.join(mixed)}.": mixed,
        "Without --mm-per-pixel there are no sizes, and each cloud is 1 tall.": table["mm_per_pixel"]
        .isna()
        .any(),
        "Degree days are blank without a sowing date, or after a gap of over two days in the log.": log
        and table["degree_days"].isna().any(),
    }
    results.summary[:0] = [
        f"Measured {len(table)} {simulated}photos of {table['plant'].nunique()} plants.",
        *flags_line(table["flags"], "photos"),
        *(remark for remark, applies in remarks.items() if applies),
    ]


def _weather(log: SensorLog | None, sown: pd.Timestamp, time: pd.Timestamp) -> dict[str, float]:
    """Means since sowing or, if those are not known, over the last day."""
    if log is None or pd.isna(time):
        return {}
    season, day = log.between(sown, time), log.between(time - DAY, time) | {"degree_days": np.nan}
    return {name: day[name] if np.isnan(value) else value for name, value in season.items()}


def _describe(photo: pd.Series) -> str:
    if pd.isna(photo["zadoks"]):
        return ""
    values = [
        100 * photo["height_m"],
        *photo[[*COUNTS, "days_after_sowing", "temperature_c", "humidity_pct"]],
    ]
    return Description(
        CODES[photo["zadoks"]][1], *(None if pd.isna(value) else value for value in values)
    ).text()
