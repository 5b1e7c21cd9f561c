"""A logger's record of temperature and soil humidity."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from plant3d.errors import InputError
from plant3d.io.dates import read_times, time_cells
from plant3d.io.tables import number_in, read_table

CELSIUS = ("temp", "temperature_c", "temp_c", "temp_°c", "temperature_°c", "air_temperature", "air_temp", "t")
FAHRENHEIT = ("temperature_f", "temp_f", "temp_°f", "temperature_°f")
HUMIDITY = ("soil_humidity", "soil_moisture", "moisture", "humidity", "humidity_pct")
GAPS = {"", "na", "n/a", "nan", "null", "none", "-", "--", "err", "error", "#n/a"}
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
        rows = read_table(path, "temperature", CELSIUS + FAHRENHEIT)
        # A logger that restarts writes its header again, and a row of units or totals has no time.
        rows = [row for row, cell in zip(rows, time_cells(rows), strict=True) if re.search(r"\d", cell)]
        if not rows:
            raise InputError(
                f"{path} has no readings with a time. Give it a column called time, or date and time."
            )
        times = read_times(time_cells(rows), path)
        degrees = _series(rows, "temperature", times, path)
        if re.fullmatch(
            r".*\b(f|fahrenheit)|.*_f", rows[0].get("temperature unit") or rows[0]["temperature name"]
        ):
            degrees = (degrees - 32) / 1.8
        if degrees.empty or degrees.median() > WARMEST_MEAN_C:
            raise InputError(
                f"{path} has no temperatures that wheat grows in. If they are Fahrenheit, add (°F) to the header."
            )
        wet = _series(rows, next((name for name in HUMIDITY if name in rows[0]), ""), times, path)
        wet *= 100 if 0 < wet.max() <= 1 else 1
        # Loggers write -999 and the like when a sensor fails.
        return cls(
            *(
                s[s.between(*limits)].groupby(level=0).mean()
                for s, limits in ((degrees, PLAUSIBLE_C), (wet, (0, 100)))
            )
        )

    def between(self, start: pd.Timestamp, end: pd.Timestamp) -> dict[str, float]:
        """`degree_days` above 0 °C, mean `temperature_c` and mean `humidity_pct`; NaN where the log has a long gap."""
        days = (end - start) / DAY
        return {
            "degree_days": _mean(self.temperature.clip(lower=0), start, end) * days,
            "temperature_c": _mean(self.temperature, start, end),
            "humidity_pct": _mean(self.humidity, start, end),
        }


def _series(rows: list[dict[str, str]], column: str, times: pd.DatetimeIndex, path: Path) -> pd.Series:
    values = []
    for row, time in zip(rows, times, strict=True):
        cell = re.sub(r"\s*(°\s*C|%)$", "", row.get(column, ""))
        values.append(np.nan if cell.lower() in GAPS else number_in({column: cell}, column, path, str(time)))
    return pd.Series(values, times).dropna()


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
