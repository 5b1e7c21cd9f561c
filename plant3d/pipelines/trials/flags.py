"""The `flags` column that every table has: short codes for why a row may be wrong."""

from collections.abc import Iterable, Sequence

import pandas as pd


def raised(**flags: object) -> tuple[str, ...]:
    return tuple(name for name, value in flags.items() if value)


def as_column(rows: Iterable[Sequence[str]]) -> list[str]:
    return [";".join(flags) for flags in rows]


def flags_line(column: pd.Series, things: str) -> list[str]:
    """A summary's line on a table's `flags`, if it has any."""
    flagged = column[column != ""].astype(str)
    listed = ", ".join(
        f"{count} {flag}" for flag, count in flagged.str.split(";").explode().value_counts().items()
    )
    return [f"Flagged: {len(flagged)} of {len(column)} {things} ({listed})."] * bool(listed)
