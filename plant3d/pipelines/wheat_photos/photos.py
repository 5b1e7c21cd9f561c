"""`plant3d wheat`: from photos of potted plants to leaf counts, growth stages and plants in 3D."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plant3d.errors import InputError, naming
from plant3d.io import staged_results, write
from plant3d.io.bands import Bands
from plant3d.io.datasets.box_labels import ORGAN_CLASSES
from plant3d.io.datasets.descriptions import Description
from plant3d.io.images import open_image
from plant3d.io.outputs import file_stems
from plant3d.io.paths import Checkpoint, Paths, find_images
from plant3d.io.tables.sensor_logs import DAY, SensorLog
from plant3d.io.tables.writing import write_table
from plant3d.pipelines.batches import each_file, plant_pool
from plant3d.pipelines.file_names import REPORT
from plant3d.pipelines.wheat_photos.catalogue import catalogue
from plant3d.pipelines.wheat_photos.stages import CODES, STAGE_COLUMNS, code_of, plant_stages
from plant3d.predictors.checkpoints import own_or_bundled
from plant3d.predictors.wheat_reconstruction import bundled_method
from plant3d.report.wheat_page import Shown, shown, write_wheat_page

PHOTOS, STAGES, CLOUDS = "photos.csv", "stages.csv", "clouds"
COUNTS = ["unfolded_leaves", "folded_leaves", "ears"]
COLUMNS = [
    "image",
    "plant",
    "time",
    "days_after_sowing",
    "degree_days",
    "height_m",
    "leaf_count",
    *COUNTS,
    "zadoks",
]


@dataclass
class WheatResults:
    """The tables as written, the report's path, a few lines that sum them up, and a message for each failed photo."""

    photos: pd.DataFrame = field(default_factory=pd.DataFrame)
    stages: pd.DataFrame = field(default_factory=pd.DataFrame)
    report: Path | None = None
    summary: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def wheat(
    photos: Paths,
    out: str | Path,
    *,
    manifest: str | Path | None = None,
    sensors: str | Path | None = None,
    mm_per_pixel: float | None = None,
    method: str | None = None,
    bands: Bands = None,
    checkpoints: Sequence[Checkpoint] = (),
    device: str = "auto",
    overwrite: bool = False,
) -> WheatResults:
    """Write `photos.csv`, `stages.csv`, `clouds/` and `report.html`.

    Args:
        photos: Side views of one plant each, or folders of them.
        manifest: Each `image`'s `plant`, `time`, `sowing_date` and `mm_per_pixel`, in place of folders and EXIF.
        sensors: A log of temperature and soil humidity.
        mm_per_pixel: At the plant. Without it no length is given in metres, and each cloud is 1 tall.
        method: Which bundled model makes the clouds: `grass` or `paper`.
        bands: What a TIFF's bands are, in order, if it does not say: `blue,green,red,nir`.
    """
    if mm_per_pixel is not None and not 0 < mm_per_pixel < 100:
        raise InputError(f"--mm-per-pixel must be above 0 and below 100, not {mm_per_pixel}.")
    out = Path(out)
    images = find_images(photos, out)
    paths = list(images.values())
    stems = dict(zip(paths, file_stems(name.rpartition(".")[0] for name in images), strict=True))
    table, doubts = catalogue(images, Path(manifest) if manifest else None, mm_per_pixel)
    log = SensorLog.read(Path(sensors)) if sensors else None
    detector, builder = own_or_bundled(
        checkpoints, {"wheat_detection": "bundled", "wheat_reconstruction": bundled_method(method)}, device
    )
    ruler = (
        builder if builder.needs_boxes else own_or_bundled([], {"wheat_reconstruction": "bundled"}, device)[0]
    )

    scales = dict(zip(paths, table["mm_per_pixel"], strict=True))

    def measure(path: Path) -> tuple[dict[str, Any], Shown]:
        with open_image(path, bands) as image:
            with naming(path):
                found = detector(image)
            counts = np.bincount(found.classes, minlength=len(ORGAN_CLASSES))
            facts: dict[str, Any] = dict(zip(COUNTS, counts, strict=True))
            cloud = None
            if measured := ruler.from_photo(image, found):
                facts["height_m"] = measured.height * scales[path] / 1000
                plant = measured if builder is ruler else builder.from_photo(image, found)
                height = np.nan_to_num(facts["height_m"], nan=1)
                cloud = replace(plant.cloud, xyz=plant.cloud.xyz / plant.height * height)
                write(cloud, folder / CLOUDS / f"{stems[path]}.laz")
            return facts, shown(image, found.boxes, found.classes, cloud, len(images))

    names = [PHOTOS, STAGES, REPORT, *(f"{CLOUDS}/{stem}.laz" for stem in stems.values())]
    inputs = [*paths, manifest, sensors, *checkpoints]
    with staged_results(out, names, overwrite, inputs) as folder, plant_pool(len(images)) as pool:
        done, failures = each_file(measure, paths, "Measuring", pool)
        results = WheatResults(failures=failures)
        read = {row: done[path] for row, path in enumerate(paths) if path in done}
        if read:
            counts = pd.DataFrame([facts for facts, _ in read.values()], list(read), [*COUNTS, "height_m"])
            _tabulate(table.join(counts, how="inner"), log, results)
            results.report = out / REPORT
            results.summary += doubts
            write_table(results.photos, folder / PHOTOS)
            write_table(results.stages, folder / STAGES)
            notes = [*results.summary, *(f"Not measured: {failure}" for failure in results.failures)]
            pictures = [read[row][1] for row in results.photos.index]
            write_wheat_page(folder / REPORT, "Wheat photos", notes, results.photos, results.stages, pictures)
    return results


def _tabulate(table: pd.DataFrame, log: SensorLog | None, results: WheatResults) -> None:
    table = table.sort_values(["plant", "time", "image"])
    table["days_after_sowing"] = ((table["time"] - table["sowing_date"]) / DAY).round(2)
    table["leaf_count"] = table["unfolded_leaves"] + table["folded_leaves"]
    table["zadoks"] = pd.array([code_of(*counts) for counts in table[COUNTS].to_numpy()], "Int64")
    weather = pd.DataFrame(
        [_weather(log, *times) for times in table[["sowing_date", "time"]].itertuples(index=False)],
        table.index,
    )
    table = table.join(weather.reindex(columns=["degree_days", "temperature_c", "humidity_pct"]).round(1))

    courses, mixed = [], []
    for name, photos in table.dropna(subset=["time", "zadoks"]).groupby("plant"):
        if course := plant_stages(photos):
            table.loc[course[0].index, "zadoks"] = course[0]
            courses.append(course[1])
        else:
            mixed.append(str(name))
    results.stages = pd.concat(courses, ignore_index=True) if courses else pd.DataFrame(columns=STAGE_COLUMNS)
    results.photos = table[COLUMNS].assign(description=[_describe(row) for _, row in table.iterrows()])

    simulated = "simulated " * all(Path(name).name.startswith("sim_") for name in table["image"])
    remarks = {
        f"Measured {len(table)} {simulated}photos of {table['plant'].nunique()} plants.": True,
        f"Photos in which no leaf was found: {(empty := table['zadoks'].isna().sum())}.": empty,
        f"Photos without a time, and so left out of {STAGES}: {(undated := table['time'].isna().sum())}.": undated,
        f"Left out of {STAGES}, since their photos do not look like one plant's: {', '.join(mixed)}.": mixed,
        "Without --mm-per-pixel there are no heights, and each cloud is 1 tall.": table["mm_per_pixel"]
        .isna()
        .any(),
        "Degree days are blank without a sowing date, or after a gap of over two days in the log.": log
        and table["degree_days"].isna().any(),
    }
    results.summary = [remark for remark, applies in remarks.items() if applies]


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
