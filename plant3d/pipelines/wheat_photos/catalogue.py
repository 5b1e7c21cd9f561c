"""Which plant each photo shows, when it was taken, and when that plant was sown."""

import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from plant3d.errors import InputError
from plant3d.io.images import time_taken
from plant3d.io.tables.dates import DATE_IN_NAME, read_times, time_cells
from plant3d.io.tables.reading import column_like, number_in, read_table
from plant3d.pipelines.wheat_photos.plant_names import NO_PLANT, SOWN, name_plants

COLUMNS = ["image", "plant", "time", "sowing_date", "mm_per_pixel"]
IMAGE_COLUMNS = ("photo", "(image|photo|file)_?(file|name|path|file_?name)?", "path")
NUMBERED = "(_?(id|no|nr|number|name|label|code|barcode|tag|#))?"
PLANT_COLUMNS = (
    f"plant{NUMBERED}",
    f"pot{NUMBERED}",
    f"(sample|specimen|individual){NUMBERED}",
    "barcode",
    "id",
)
# A plant has one of each, so that pot 1 of two trays is two plants.
GROUP_COLUMNS = (
    f"(pot|tray|bench|block|plot|rep|replicate|genotype|variety|cultivar|line|accession){NUMBERED}"
)
SOWING_COLUMNS = ("sowing_date", "sown", "sowing", "sow_date", "date_sown", "planting_date")


def catalogue(
    images: Mapping[str, Path], manifest: Path | None, mm_per_pixel: float | None
) -> tuple[pd.DataFrame, list[str]]:
    """A row of `COLUMNS` for each image, and what the user should check.

    What the manifest leaves blank comes from the paths and EXIF.
    """
    paths = list(images.values())
    table = pd.DataFrame([_from_the_file(name, path) for name, path in images.items()], columns=COLUMNS)
    table["mm_per_pixel"] = mm_per_pixel or np.nan
    table = table.astype({"time": "datetime64[us]", "sowing_date": "datetime64[us]"})
    if manifest:
        table = _read_manifest(manifest, paths).combine_first(table)[COLUMNS]
    names, guessed = name_plants(paths, table["time"].dt.normalize())
    guessed &= table["plant"].isna()
    table["plant"] = table["plant"].astype(object).where(table["plant"].notna(), pd.Series(names))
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
    """Indexed as `images`. A row names an image by the end of its path, with or without its suffix."""
    rows = read_table(path, "image", IMAGE_COLUMNS)
    sowing = [next(filter(None, map(row.get, SOWING_COLUMNS)), "") for row in rows]
    times = read_times(time_cells(rows) + sowing, path)
    named = column_like(rows[0] if rows else (), *PLANT_COLUMNS)
    if named:
        _check_one_plant_each(rows, named, path)
    listed: dict[tuple[str, ...], int] = {}
    for number, row in enumerate(rows):
        if listed.setdefault(PureWindowsPath(row["image"].casefold()).parts, number) != number:
            raise InputError(f"{path} lists {row['image']} twice. Give each photo one row.")
    records, claimed = [], dict[int, Path]()
    for image in images:
        spellings = (
            PureWindowsPath(str(p).casefold()).parts
            for p in (image.absolute(), image.absolute().with_suffix(""))
        )
        ends = (parts[start:] for parts in spellings for start in range(len(parts)))
        if (found := next((listed[end] for end in ends if end in listed), None)) is None:
            raise InputError(f"{path} has no row for {image}. Add one, or leave that photo out.")
        if claimed.setdefault(found, image) != image:
            raise InputError(
                f"{path}: {rows[found]['image']} could be {claimed[found]} or {image}. Add its folder."
            )
        row = rows[found]
        scale = number_in(row, "mm_per_pixel", path, row["image"]) if row.get("mm_per_pixel") else np.nan
        if scale <= 0:
            raise InputError(f"{path}: mm_per_pixel of {row['image']} is {scale:g}. Give one above 0.")
        plant = (row[named] or None) if named else None
        records.append((plant, times[found], times[len(rows) + found], scale))
    return pd.DataFrame(records, columns=COLUMNS[1:]).astype(
        {"time": "datetime64[us]", "sowing_date": "datetime64[us]"}
    )


def _check_one_plant_each(rows: list[dict[str, str]], named: str, path: Path) -> None:
    for column in (column for column in rows[0] if re.fullmatch(GROUP_COLUMNS, column)):
        first: dict[str, str] = {}
        for row in (row for row in rows if row[named] and row[column]):
            if first.setdefault(row[named], row[column]) != row[column]:
                raise InputError(
                    f"{path}: {named} {row[named]} has both {column} {first[row[named]]} and {row[column]}. "
                    "Give each plant its own name, in a column called plant."
                )
