"""Dates and times as loggers and spreadsheets save them. They are taken as the clock on the wall showed them."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from plant3d.errors import InputError

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Dates that do not start with a year of four digits, and whose order is therefore open.
OPEN_ORDER = re.compile(rf"(\d\d?)([./-])(\d\d?|{'|'.join(MONTHS)})\2(\d{{4}}|\d\d?)(?!\d)", re.IGNORECASE)
ORDERS = {
    "day-first": (2, 1, 0),
    "month-first": (2, 0, 1),
    "year-first": (0, 1, 2),
}  # where year, month and day are
ZONE = re.compile(r"(:\d\d(?:\.\d+)?)\s*(?:Z|UTC|GMT|[+-]\d\d:?\d\d)$")
DATE_IN_NAME = r"(?<!\d)(20\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-2]\d|3[01])(?!\d)"
LONGEST_SEASON_DAYS = 300
TIME_COLUMNS = (
    r"(date_?(and_|&_)?time|time_?stamp)(_(local|utc|gmt).*|_[a-z]{1,3}t)?",
    "taken",
    "(local|measurement)_time",
)
EARLIEST, LATEST = pd.Timestamp("1990"), pd.Timestamp("2200")


def read_times(cells: Sequence[str], path: Path) -> pd.DatetimeIndex:
    """All of a file's dates at once, since one such as 25/03/2027 tells how the others are meant. Blanks are NaT."""
    matches = [OPEN_ORDER.match(cell) for cell in cells]
    days = _settled({match[0]: match for match in matches if match}, path)
    plain = pd.Series(
        [f"{days[m[0]]}{cell[m.end() :]}" if m else cell for cell, m in zip(cells, matches, strict=True)],
        dtype=str,
    )
    plain = plain.str.replace(ZONE, r"\1", regex=True)
    times = pd.to_datetime(plain, format="ISO8601", errors="coerce")
    # Without a year, a parser would assume this one.
    others = times.isna() & plain.str.contains(r"\b\d{4}\b|[A-Za-z]{3}[ -]\d\d\b")
    times[others] = pd.to_datetime(plain[others], format="mixed", errors="coerce")
    if (wrong := (plain != "") & ~times.between(EARLIEST, LATEST)).any():
        raise InputError(f"{path}: {cells[wrong.argmax()]!r} is not a date. Write it as 2027-03-01 14:30.")
    return pd.DatetimeIndex(times)


def _settled(dates: dict[str, re.Match[str]], path: Path) -> dict[str, datetime.date]:
    """What each of the dates means, in the one order that all of them allow."""
    readings = {}
    for name, order in ORDERS.items():
        with suppress(ValueError):
            readings[name] = {text: _date(match, order) for text, match in dates.items()}
    if not dates:
        return {}
    first = next(iter(dates.values()))
    if "year-first" in readings and len(readings) > 1:
        # Read in the wrong order, the days of one season become years.
        spans = {name: (max(days.values()) - min(days.values())).days for name, days in readings.items()}
        year_first, others = spans.pop("year-first"), min(spans.values())
        if others > max(LONGEST_SEASON_DAYS, 10 * year_first):
            return readings["year-first"]
        if year_first > max(LONGEST_SEASON_DAYS, 10 * others) or first[2] == "." or first[3].isalpha():
            del readings["year-first"]
    if "day-first" in readings and first[2] == ".":
        readings.pop("month-first", None)
    meanings = list(readings.values())
    if meanings and all(meaning == meanings[0] for meaning in meanings):
        return meanings[0]
    cause = "mixes day-first and month-first dates, or has one that does not exist"
    if meanings:
        doubtful = next(text for text in dates if len({meaning[text] for meaning in meanings}) > 1)
        cause = f"has dates such as {doubtful}, which could be {' or '.join(readings)}"
    raise InputError(f"{path} {cause}. Save them as year-month-day, such as 2027-03-01.")


def _date(match: re.Match[str], order: tuple[int, int, int]) -> datetime.date:
    year, month, day = (match.group(1, 3, 4)[index] for index in order)
    if len(year) == 1:
        raise ValueError("no year")
    return datetime.date(
        int(year) + 2000 * (len(year) == 2),
        MONTHS.index(month.lower()) + 1 if month.isalpha() else int(month),
        int(day),
    )


def time_cells(rows: Sequence[dict[str, str]]) -> list[str]:
    """Each row's date and time, from one column or from two."""
    names = rows[0] if rows else ()
    whole = [name for pattern in TIME_COLUMNS for name in names if re.fullmatch(pattern, name)]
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
