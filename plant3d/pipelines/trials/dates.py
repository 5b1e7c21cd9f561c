"""The date of a visit."""

import datetime

from plant3d.errors import InputError


def iso_date(date: str | datetime.date | None) -> str | None:
    """Only a date that starts with its year is taken: 01/02/2027 is two different days."""
    if date is None or isinstance(date, datetime.date):
        return f"{date:%Y-%m-%d}" if date else None
    try:
        return datetime.date.fromisoformat(date.strip().replace("/", "-").replace(".", "-")).isoformat()
    except ValueError:
        raise InputError(f"--date {date} is not year, month and day. Write it as 2027-07-15.") from None
