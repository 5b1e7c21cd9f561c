"""Dates and times as loggers and spreadsheets save them. They are taken as the clock on the wall showed them."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from plant3d.errors import InputError

YEAR_LAST = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d{2})(?!\d)")
ZONE = re.compile(r"(:\d\d(?:\.\d+)?)\s*(?:Z|UTC|GMT|[+-]\d\d:?\d\d)$")
EARLIEST, LATEST = pd.Timestamp("1990"), pd.Timestamp("2200")


def read_times(cells: Sequence[str], path: Path) -> pd.DatetimeIndex:
    """All of a file's dates at once, since one such as 25/03/2027 tells how the others are meant. Blanks are NaT."""
    found = [match for cell in cells if (match := YEAR_LAST.match(cell))]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in found)
    month_first = any(int(match[3]) > 12 for match in found)
    if day_first == month_first and (doubtful := [m for m in found if int(m[1]) != int(m[3])]):
        cause = (
            "mixes day-first and month-first dates"
            if day_first
            else f"has dates such as {doubtful[0][0]}, which could be day-first or month-first"
        )
        raise InputError(f"{path} {cause}. Save them as year-month-day, such as 2027-03-01.")

    def year_first(match: re.Match[str]) -> str:
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        return f"{match[4] if len(match[4]) == 4 else '20' + match[4]}-{month:0>2}-{day:0>2}"

    plain = pd.Series(
        [YEAR_LAST.sub(year_first, cell, 1) if YEAR_LAST.match(cell) else cell for cell in cells], dtype=str
    )
    plain = plain.str.replace(ZONE, r"\1", regex=True)
    times = pd.to_datetime(plain, format="ISO8601", errors="coerce")
    # Without a year, a parser would assume this one.
    others = times.isna() & plain.str.contains(r"\b\d{4}\b|[A-Za-z]{3}[ -]\d\d\b")
    times[others] = pd.to_datetime(plain[others], format="mixed", errors="coerce")
    if (wrong := (plain != "") & ~times.between(EARLIEST, LATEST)).any():
        raise InputError(f"{path}: {cells[wrong.argmax()]!r} is not a date. Write it as 2027-03-01 14:30.")
    return pd.DatetimeIndex(times)


def time_cells(rows: Sequence[dict[str, str]]) -> list[str]:
    """Each row's date and time, from one column or from two."""
    whole = ("datetime", "date_time", "timestamp", "taken")
    return [
        next(filter(None, map(row.get, whole)), None)
        or " ".join(filter(None, (_day_only(row), row.get("time"))))
        for row in rows
    ]


def _day_only(row: dict[str, str]) -> str:
    """The date column, unless the time column has its own date; without the midnight that a spreadsheet adds."""
    time, date = row.get("time", ""), row.get("date", "")
    return (
        ""
        if re.search(r"\d[/-]\d|\.\d+\.", time)
        else re.sub(r"[ T]00?:00(:00)?$", "", date)
        if time
        else date
    )
