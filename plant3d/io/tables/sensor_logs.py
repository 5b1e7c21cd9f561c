"""A logger's record of temperature and soil humidity."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from plant3d.errors import InputError
from plant3d.io.tables.cells import is_number
from plant3d.io.tables.dates import read_times, time_cells
from plant3d.io.tables.reading import column_like, number_in, read_table, warn_passed_over

DEGREES = r"(?:deg(?:rees?)?|[°º˚*o])?[_ ]?"
FAHRENHEIT, KELVIN = rf"{DEGREES}(?:f|fahr(?:enheit)?)|℉", rf"{DEGREES}(?:k|kelvin)"
SCALE = rf"_?(?:in_)?(?:{DEGREES}(?:c|celsius)|℃|{FAHRENHEIT}|{KELVIN})"


def _heading(statistic: str) -> str:
    """The pattern of an air temperature's column, such as `Ch: 1 - Temperature`, `AirTC_Avg` or `tmax_degF`."""
    word, kind = (
        r"(?:air_?|ambient_)?(?:t|temp|temperature)(?:_?air)?",
        rf"(?:_?(?:daily_)?(?:{statistic})_?)",
    )
    return rf"(?:ch_?\d+_)?(?:{kind}{word}(?:{SCALE})?|{word}(?:{SCALE})?{kind}(?:{SCALE})?)"


MEAN, LOWEST, HIGHEST = (
    _heading("|avg|average|mean"),
    _heading("min|minimum|low"),
    _heading("max|maximum|high"),
)
SOIL_HUMIDITY = r"(soil_?(humidity|moisture|water(_content)?)|moisture|vwc|water_content)(_?(pct|percent|%))?"
FAULTS = ("err", "error")
PLAUSIBLE_C, WARMEST_MEAN_C = (-40, 60), 42
LONGEST_GAP = pd.Timedelta(days=2)
DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class SensorLog:
    """Readings by time, in order: degrees Celsius, and per cent."""

    temperature: pd.Series
    humidity: pd.Series

    @classmethod
    def read(cls, path: Path) -> Self:
        rows = read_table(path, "temperature", (MEAN, LOWEST))
        stamps = time_cells(rows)
        untimed = [row for row, stamp in zip(rows, stamps, strict=True) if not re.search(r"\d", stamp)]
        rows = [row for row, stamp in zip(rows, stamps, strict=True) if re.search(r"\d", stamp)]
        if not rows:
            raise InputError(
                f"{path} has no readings with a time. Give it a column called time, or date and time."
            )
        # Under the header, some loggers write a row of units.
        warn_passed_over(
            path, [r["temperature"] for r in untimed if is_number(r["temperature"])], "without a time"
        )
        times = read_times(time_cells(rows), path)
        degrees = _celsius(rows, untimed, "temperature", times, path)
        if not re.fullmatch(MEAN, rows[0]["temperature name"]):
            if (highest := column_like(rows[0], HIGHEST)) is None:
                raise InputError(
                    f"{path} has each day's lowest temperature but not its highest. Add a column tmax."
                )
            degrees = (degrees + _celsius(rows, untimed, highest, times, path)) / 2
        if degrees.isna().all() or degrees.median() > WARMEST_MEAN_C:
            raise InputError(
                f"{path} has no temperatures that wheat grows in. If they are Fahrenheit, add (°F) to the header."
            )
        wet = _series(rows, column_like(rows[0], SOIL_HUMIDITY) or "", times, path)
        wet = _plausible(wet * (100 if 0 < wet.max() <= 1 else 1), (0, 100), path)
        if (times == times.normalize()).all():  # a day's mean stands for its middle
            degrees.index = wet.index = times + DAY / 2
        return cls(*(readings.dropna().groupby(level=0).mean() for readings in (degrees, wet)))

    def between(self, start: pd.Timestamp, end: pd.Timestamp) -> dict[str, float]:
        """`degree_days` above 0 °C, mean `temperature_c` and mean `humidity_pct`; NaN where the log has a long gap."""
        days = (end - start) / DAY
        return {
            "degree_days": _mean(self.temperature.clip(lower=0), start, end) * days,
            "temperature_c": _mean(self.temperature, start, end),
            "humidity_pct": _mean(self.humidity, start, end),
        }


def _celsius(
    rows: list[dict[str, str]],
    unit_rows: list[dict[str, str]],
    column: str,
    times: pd.DatetimeIndex,
    path: Path,
) -> pd.Series:
    """The scale may be named in the heading, under it, in a column of its own, or after each number."""
    name = rows[0].get(f"{column} name", column)
    heading = [
        re.sub(r"^.*?(temperature|temp|t)(_?(air|min|max|avg|mean))?", "", name),
        rows[0].get(f"{column} unit"),
    ]
    shared = " ".join(filter(None, [*heading, *(row.get(column) for row in unit_rows)]))
    degrees = _series(rows, column, times, path)
    scales = pd.Series(
        [f"{shared} {row.get('unit', '')} {row.get('units', '')} {row[column]}" for row in rows], times
    )

    def named(scale: str) -> pd.Series:
        return scales.str.lower().str.contains(rf"(?<![a-z])(?:{scale})(?![a-z])")

    degrees = degrees.mask(named(FAHRENHEIT), (degrees - 32) / 1.8).mask(
        named(KELVIN) & (degrees > 200), degrees - 273.15
    )
    # Unlabelled Fahrenheit must stay in sight, so that it is refused and not taken for a fault.
    return degrees if degrees.median() > WARMEST_MEAN_C else _plausible(degrees, PLAUSIBLE_C, path)


def _plausible(readings: pd.Series, limits: tuple[float, float], path: Path) -> pd.Series:
    """Loggers write -999 and the like when a sensor fails."""
    failed = readings.notna() & ~readings.between(*limits)
    warn_passed_over(
        path, [f"{value:g} at {time}" for time, value in readings[failed].items()], "with an impossible value"
    )
    return readings.mask(failed)


def _series(rows: list[dict[str, str]], column: str, times: pd.DatetimeIndex, path: Path) -> pd.Series:
    values = []
    for row, time in zip(rows, times, strict=True):
        cell = re.sub(rf"(?<=\d)\s*({SCALE}|%)$", "", row.get(column, "").lower() if column else "")
        values.append(
            number_in({column: cell}, column, path, str(time)) if cell not in ("", *FAULTS) else np.nan
        )
    return pd.Series(values, times)


def _mean(readings: pd.Series, start: pd.Timestamp, end: pd.Timestamp) -> float:
    """Over time, however unevenly the readings are spread."""
    if readings.empty or pd.isna(start) or pd.isna(end) or end < start:
        return np.nan
    known, span = np.asarray((readings.index - start) / DAY), (end - start) / DAY
    days = np.concatenate([[0], known[(known > 0) & (known < span)], [span]])
    farthest = np.abs(known[:, None] - [0, span]).min(axis=0).max()
    if max(np.diff(days).max(), farthest) > LONGEST_GAP / DAY:
        return np.nan
    values = np.interp(days, known, readings.to_numpy())
    return float(np.trapezoid(values, days) / span if span else values[0])
