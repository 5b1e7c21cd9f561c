"""Which plant each photo shows, when it was taken, and when that plant was sown."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from plant3d.errors import InputError
from plant3d.io.images import time_taken
from plant3d.io.paths import readable
from plant3d.io.tables.dates import DATE_IN_NAME, TIME_COLUMNS, read_times, time_cells
from plant3d.io.tables.reading import column_like, number_in, read_table
from plant3d.pipelines.trials.manifests import NUMBERED, PLANT_COLUMNS, other_cells, rows_of
from plant3d.pipelines.wheat_photos.columns import MEASURED
from plant3d.pipelines.wheat_photos.plant_names import NO_PLANT, SOWN, name_plants

COLUMNS = ["image", "plant", "time", "sowing_date", "mm_per_pixel", "angle_deg"]
ANGLE_COLUMNS = ("angle_deg", "(view_|turntable_|rotation_)?angle", "rotation", "degrees")
ANGLE_IN_NAME = re.compile(
    r"(?:^|(?<![a-z])(?:side|view|angle|rot|sv)[ _-]?)(\d{1,3})$|(?<!\d)(\d{1,3})[ _-]?(?:deg|°)",
    re.IGNORECASE,
)
IMAGE_COLUMNS = ("photo", "(image|photo|file)_?(file|name|path|file_?name)?", "path")
# A plant has one of each, so that pot 1 of two trays is two plants.
GROUP_COLUMNS = (
    f"(pot|tray|bench|block|plot|rep|replicate|genotype|variety|cultivar|line|accession){NUMBERED}"
)
SOWING_COLUMNS = ("sowing_date", "sown", "sowing", "sow_date", "date_sown", "planting_date")


def catalogue(
    images: Mapping[str, Path], manifest: Path | None, mm_per_pixel: float | None, turntable: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """A row of `COLUMNS` and the manifest's other columns for each image, and what the user should check.

    What the manifest leaves blank comes from the paths and EXIF. On a `turntable`, a folder's images show one plant
    unless their names tell plants apart.
    """
    if mm_per_pixel is not None and not 0 < mm_per_pixel < 100:
        raise InputError(f"--mm-per-pixel must be above 0 and below 100, not {mm_per_pixel}.")
    paths = list(images.values())
    table = pd.DataFrame([_from_the_file(name, path) for name, path in images.items()], columns=COLUMNS)
    table["mm_per_pixel"] = mm_per_pixel or np.nan
    table = table.astype({"time": "datetime64[us]", "sowing_date": "datetime64[us]"})
    if manifest:
        given = _read_manifest(manifest, paths)
        table = given.combine_first(table)[[*COLUMNS, *copied_columns(given)]]
    names, guessed = name_plants(paths, table["time"].dt.normalize())
    guessed &= table["plant"].isna()
    if turntable:
        numbered = (re.sub(r"[ _-]*\d+$", "", name) for name in names)
        names = [
            (
                bare
                if bare and not bare.lower().endswith(("img", "dsc", "pxl"))
                else readable(path.absolute().parent.name)
            )
            if unsure
            else name
            for name, bare, path, unsure in zip(names, numbered, paths, guessed, strict=True)
        ]
    table["plant"] = table["plant"].astype(object).where(table["plant"].notna(), pd.Series(names))
    table["angle_deg"] = table["angle_deg"].astype(float).fillna(_angles_in_names(table, paths))
    doubts = [
        f"Photos in one folder were taken for different plants, going by their names: "
        f"{', '.join(table['plant'][guessed].unique()[:5])}. If some show one plant, say so with --manifest."
    ] * bool(guessed.any())
    if (twice := table.groupby("plant")["sowing_date"].nunique() > 1).any():
        raise InputError(f"The plant {twice.idxmax()} has two sowing dates. Give each plant its own name.")
    table["sowing_date"] = table.groupby("plant")["sowing_date"].transform("first")
    if (early := table["time"] < table["sowing_date"]).any():
        raise InputError(
            f"{table['image'][early.idxmax()]} is dated before its plant was sown. Check both dates."
        )
    return table, doubts


def copied_columns(table: pd.DataFrame) -> list[str]:
    """The manifest's other columns, such as genotype and treatment."""
    return [name for name in table.columns if name not in COLUMNS]


def _angles_in_names(table: pd.DataFrame, paths: list[Path]) -> pd.Series:
    """As in `030.jpg` or `pot1_side30.jpg`, where all a plant's photos of one day have one, and they span 90°."""
    found = (ANGLE_IN_NAME.search(path.stem) for path in paths)
    angles = pd.Series([float(match[1] or match[2]) if match else np.nan for match in found], table.index)
    by_visit = angles.groupby([table["plant"], table["time"].dt.normalize()], dropna=False)
    fits = by_visit.transform(
        lambda own: own.notna().all() and own.max() <= 360 and own.max() - own.min() >= max(90, 3 * len(own))
    )
    return angles.where(fits.astype(bool))


def _from_the_file(name: str, path: Path) -> dict[str, object]:
    """A date in a name outranks the camera's clock."""
    folders = path.absolute().parent.parts[::-1]
    sown = next(filter(None, map(SOWN.search, (path.stem, *folders[:3]))), None)
    near = [SOWN.sub("", part) for part in (path.stem, *folders[: 1 + bool(NO_PLANT.fullmatch(folders[0]))])]
    taken = pd.Timestamp(time_taken(path))
    if pd.isna(taken):  # a folder further up may be of the trial's start, unless it is a date and no more
        near += [folder for folder in folders[:3] if re.fullmatch(DATE_IN_NAME, folder)]
    named = next(filter(None, (re.search(DATE_IN_NAME, part) for part in near)), None)
    day = pd.to_datetime("-".join(named.groups()), errors="coerce") if named else pd.NaT
    time = taken if pd.isna(day) or (pd.notna(taken) and taken.normalize() == day) else day
    sowing = pd.to_datetime("-".join(sown.groups()), errors="coerce") if sown else pd.NaT
    return {"image": name, "time": time, "sowing_date": sowing}


def _read_manifest(path: Path, images: list[Path]) -> pd.DataFrame:
    """Indexed as `images`."""
    rows = read_table(path, "image", IMAGE_COLUMNS)
    sowing = [next(filter(None, map(row.get, SOWING_COLUMNS)), "") for row in rows]
    times, header = read_times(time_cells(rows) + sowing, path), list(rows[0] if rows else ())
    named, turned = column_like(header, *PLANT_COLUMNS), column_like(header, *ANGLE_COLUMNS)
    used = [
        named,
        turned,
        *(n for n in header if column_like([n], *COLUMNS, *SOWING_COLUMNS, *TIME_COLUMNS, "date")),
    ]
    if named:
        _check_one_plant_each(rows, named, path)
    records = []
    for found in rows_of(images, [row["image"] for row in rows], path):
        row = rows[found]
        scale = number_in(row, "mm_per_pixel", path, row["image"]) if row.get("mm_per_pixel") else np.nan
        if scale <= 0:
            raise InputError(f"{path}: mm_per_pixel of {row['image']} is {scale:g}. Give one above 0.")
        angle = number_in(row, turned, path, row["image"]) if turned and row[turned] else np.nan
        known = (row[named] or None) if named else None, times[found], times[len(rows) + found], scale, angle
        records.append(dict(zip(COLUMNS[1:], known, strict=True)) | other_cells(row, used, MEASURED))
    return pd.DataFrame(records).astype({"time": "datetime64[us]", "sowing_date": "datetime64[us]"})


def _check_one_plant_each(rows: list[dict[str, str]], named: str, path: Path) -> None:
    for column in (column for column in rows[0] if re.fullmatch(GROUP_COLUMNS, column)):
        first: dict[str, str] = {}
        for row in (row for row in rows if row[named] and row[column]):
            if first.setdefault(row[named], row[column]) != row[column]:
                raise InputError(
                    f"{path}: {named} {row[named]} has both {column} {first[row[named]]} and {row[column]}. "
                    "Give each plant its own name, in a column called plant."
                )
