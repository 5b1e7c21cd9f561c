"""Which plant each photo shows, when it was taken, and when that plant was sown."""

import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from plant3d.errors import InputError
from plant3d.io.dates import read_times, time_cells
from plant3d.io.images import time_taken
from plant3d.io.tables import number_in, read_table

COLUMNS = ["image", "plant", "time", "sowing_date", "mm_per_pixel"]
IMAGE_COLUMNS = ("photo", "file", "filename", "file_name", "image_name", "path")
PLANT_COLUMNS = ("plant", "plant_id", "pot", "id")
SOWING_COLUMNS = ("sowing_date", "sown", "sowing", "sow_date", "date_sown", "planting_date")
DATE = r"(?<!\d)(20\d\d)-(0\d|1[0-2])-([0-3]\d)(?!\d)"
SOWN = re.compile(rf"[ _-]*sown[ _-]*{DATE}", re.IGNORECASE)


def catalogue(images: Mapping[str, Path], manifest: Path | None, mm_per_pixel: float | None) -> pd.DataFrame:
    """A row of `COLUMNS` for each image. What the manifest leaves blank comes from the folders and EXIF."""
    table = pd.DataFrame([_from_the_file(name, path) for name, path in images.items()], columns=COLUMNS)
    table["mm_per_pixel"] = mm_per_pixel or np.nan
    table = table.astype({"time": "datetime64[us]", "sowing_date": "datetime64[us]"})
    if manifest:
        table = _read_manifest(manifest, list(images.values())).combine_first(table)[COLUMNS]
    if (twice := table.groupby("plant")["sowing_date"].nunique() > 1).any():
        raise InputError(f"The plant {twice.idxmax()} has two sowing dates. Give each plant its own name.")
    table["sowing_date"] = table.groupby("plant")["sowing_date"].transform("first")
    if (early := table["time"] < table["sowing_date"]).any():
        raise InputError(
            f"{table['image'][early.idxmax()]} is dated before its plant was sown. Check both dates."
        )
    return table


def _from_the_file(name: str, path: Path) -> dict[str, object]:
    """The plant is the nearest folder that is more than a date. A date in a name outranks the camera's clock."""
    folders = path.absolute().parent.parts[::-1]
    plant = next(
        (bare for folder in folders if (bare := re.sub(DATE, "", SOWN.sub("", folder)).strip(" _-"))), ""
    )
    sown = next(filter(None, map(SOWN.search, folders[:3])), None)
    named = re.search(DATE, path.stem) or re.search(DATE, SOWN.sub("", folders[0]))
    day, taken = (
        (pd.to_datetime(named[0], errors="coerce") if named else pd.NaT),
        pd.Timestamp(time_taken(path)),
    )
    time = taken if pd.isna(day) or (pd.notna(taken) and taken.normalize() == day) else day
    sowing = pd.to_datetime("-".join(sown.groups()), errors="coerce") if sown else pd.NaT
    return {"image": name, "plant": plant, "time": time, "sowing_date": sowing}


def _read_manifest(path: Path, images: list[Path]) -> pd.DataFrame:
    """Indexed as `images`. A row names an image by the end of its path, with or without its suffix."""
    rows = read_table(path, "image", IMAGE_COLUMNS)
    sowing = [next(filter(None, map(row.get, SOWING_COLUMNS)), "") for row in rows]
    times = read_times(time_cells(rows) + sowing, path)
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
        plant = next(filter(None, map(row.get, PLANT_COLUMNS)), None)
        records.append((plant, times[found], times[len(rows) + found], scale))
    return pd.DataFrame(records, columns=COLUMNS[1:]).astype(
        {"time": "datetime64[us]", "sowing_date": "datetime64[us]"}
    )
