"""One plant's scans over time: which file is which, lasting leaf numbers, and `growth.csv`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from plant3d.errors import InputError
from plant3d.geometry.plant.tracking import Scan, track_leaves
from plant3d.io.paths import readable
from plant3d.io.tables.dates import DATE_IN_NAME, TIME_COLUMNS, read_times, time_cells
from plant3d.io.tables.reading import column_like, read_table
from plant3d.pipelines.corn_scans.single_plants import Examined
from plant3d.pipelines.corn_scans.tables import OWN_COLUMNS
from plant3d.pipelines.trials.flags import raised
from plant3d.pipelines.trials.manifests import PLANT_COLUMNS, other_cells, rows_of
from plant3d.predictors.phenotyper import Phenotyper

FILE_COLUMNS = ("scan", "cloud", "(scan|cloud|file)_?(file|name|path|file_?name)?", "path", "image")
GROWN = 0.9  # of a leaf's greatest length
GROWTH_COLUMNS = [
    "leaf",
    "not_before",
    "not_after",
    "length_m",
    "elongation_m_per_day",
    "phyllochron_days",
    "flags",
]


def read_manifest(path: Path, files: Sequence[Path]) -> pd.DataFrame:
    """A row for each file: the `plant` and `date` that the manifest gives it, if any, and its other columns."""
    rows = read_table(path, "file", (*FILE_COLUMNS, *PLANT_COLUMNS))
    header, times = list(rows[0] if rows else ()), read_times(time_cells(rows), path)
    named = column_like(header, *PLANT_COLUMNS)
    used = ["file", named, *(name for name in header if column_like([name], "date", "time", *TIME_COLUMNS))]
    return pd.DataFrame(
        {
            "plant": (rows[row][named] or None) if named else None,
            "date": None if pd.isna(times[row]) else f"{times[row]:%Y-%m-%d}",
        }
        | other_cells(rows[row], used, OWN_COLUMNS)
        for row in rows_of(files, [row["file"] for row in rows], path)
    )


def named_by_path(places: Mapping[Path, Path]) -> pd.DataFrame:
    """Each file's `plant` and `date`, as in `pot1/2027-03-07.laz`, `pot1_2027-03-07.laz` or `2027-03-07/pot1.laz`."""
    rows = []
    for path, place in places.items():
        parts = [*place.parent.parts, path.stem]
        found = next(
            filter(
                None, (re.search(DATE_IN_NAME, part) for part in (path.stem, path.absolute().parent.name))
            ),
            None,
        )
        day = pd.to_datetime("-".join(found.groups()), errors="coerce") if found else pd.NaT
        *folders, stem = (re.sub(DATE_IN_NAME, "", readable(part)).strip(" _-.") for part in parts)
        plant = "/".join(filter(None, folders)) or stem or readable(path.absolute().parent.name)
        rows.append({"plant": plant, "date": None if pd.isna(day) else f"{day:%Y-%m-%d}"})
    return pd.DataFrame(rows)


def check_series(labels: pd.DataFrame, files: Sequence[Path]) -> None:
    if (undated := labels["date"].isna()).any():
        raise InputError(
            f"{files[undated.argmax()]} has no date. Name it as in 2027-03-07.laz, or give --manifest."
        )
    if (twice := labels.duplicated(["plant", "date"])).any():
        plant, date = labels.loc[twice.argmax(), ["plant", "date"]]
        raise InputError(
            f"{plant} has two scans of {date}, such as {files[twice.argmax()]}. Give a folder a plant, or --manifest."
        )


def tracked(series: Sequence[Examined], models: Phenotyper) -> list[Examined]:
    """One plant's scans in order of date, with leaf numbers that last. A scan that was mended is measured again."""
    scans = [
        Scan(
            one.xyz - one.foot,
            one.found.organ,
            *(np.array([leaf[name] for leaf in one.found.leaves]) for name in ("length_m", "area_m2")),
        )
        for one in series
    ]
    followed = []
    for one, (organ, mended) in zip(series, track_leaves(scans), strict=True):
        if mended:
            found = models.from_labels(one.xyz, organ, one.found.measures.ground)
        else:
            numbers = np.zeros(len(one.found.leaves) + 1, int)
            numbers[one.found.organ[organ > 0]] = organ[organ > 0]
            found = one.found.renumbered(numbers)
        followed.append(replace(one, found=found, flags=one.flags or raised(mended=mended)))
    return followed


def growth_table(plants: pd.DataFrame, leaves: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
    """A row for each plant's leaf, after the columns `labels`."""
    rows = []
    for plant, own in leaves.groupby("plant", sort=False):
        dates = np.sort(plants["date"][plants["plant"] == plant].to_numpy())
        courses = [_course(seen.sort_values("date"), dates, labels) for _, seen in own.groupby("leaf")]
        appeared = pd.DataFrame(courses).dropna(subset="not_before")
        days = (_days(appeared["not_before"]) + _days(appeared["not_after"])) / 2
        phyllochron = np.polyfit(np.arange(len(days)), np.sort(days), 1)[0] if len(set(days)) > 1 else np.nan
        rows += [course | {"phyllochron_days": phyllochron} for course in courses]
    return pd.DataFrame(rows, columns=[*labels, *GROWTH_COLUMNS])


def _course(seen: pd.DataFrame, dates: np.ndarray, labels: Sequence[str]) -> dict[str, object]:
    """From one leaf's rows. It elongates from the first until the first at nearly its greatest length."""
    first, traced = seen.iloc[0], seen.dropna(subset="length_m")
    before, lengths = dates[dates < first["date"]], traced["length_m"].to_numpy()
    growing = 1 + int(np.argmax(lengths >= GROWN * lengths.max())) if len(lengths) else 0
    rate = np.polyfit(_days(traced["date"][:growing]), lengths[:growing], 1)[0] if growing > 1 else np.nan
    flags = raised(
        there_at_first=not len(before),
        still_growing=growing > 1 and traced["date"].iloc[growing - 1] == dates[-1],
    )
    course = (
        first["leaf"],
        before[-1] if len(before) else None,
        first["date"],
        traced["length_m"].max(),
        rate,
        np.nan,
        ";".join(flags),
    )
    return first[list(labels)].to_dict() | dict(zip(GROWTH_COLUMNS, course, strict=True))


def _days(dates: pd.Series) -> np.ndarray:
    return dates.to_numpy("datetime64[D]").astype(float)
