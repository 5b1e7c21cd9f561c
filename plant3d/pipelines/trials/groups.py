"""Means by genotype, treatment or any other column: `groups.csv`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from plant3d.errors import InputError
from plant3d.pipelines.trials.flags import as_column, raised

CONFIDENCE = 0.95


def group_column(wanted: str, columns: Sequence[str], source: str) -> str:
    """The one of the `columns`, which come from `source`, that the user means."""
    spellings = {name.casefold().replace(" ", "_"): name for name in columns}
    plain = wanted.casefold().replace(" ", "_")
    if name := next(
        filter(None, (spellings.get(f"{prefix}{plain}") for prefix in ("", "plot_", "given_"))), None
    ):
        return name
    has = f"It has {', '.join(columns)}" if columns else f"Pass {source}"
    raise InputError(f"--group {wanted} must be a column of {source}. {has}.")


def group_table(
    rows: pd.DataFrame, group: str, key: str, traits: Sequence[str], plots: pd.DataFrame | None = None
) -> pd.DataFrame:
    """For each group and date, each trait's mean with Student's interval, from the rows without flags.

    The unit is the plot where rows have one, and else what `key` names. `plots` adds traits that only a plot has.
    """
    by = [group, *["date"] * ("date" in rows)]
    unit = "plot" if "plot" in rows and rows["plot"].notna().any() else key
    plot_traits = [name for name in traits if name not in rows and plots is not None and name in plots]
    rows, traits = rows.dropna(subset=group), [name for name in traits if name in rows]
    flagged, units = rows["flags"] != "", list(dict.fromkeys([*by, unit]))
    clean = rows[~flagged].astype(dict.fromkeys(traits, float))
    # A plant with more photos must not count for more.
    each = (
        clean.groupby(list(dict.fromkeys([*units, key])), dropna=False)[traits]
        .mean()
        .groupby(units, dropna=False)
        .mean()
    )
    if plots is not None and plot_traits:
        own = plots.dropna(subset=group)
        whole = own[~own["flags"].str.contains("cut_by_edge")].groupby(units, dropna=False)
        each = each.join(whole[plot_traits].mean(), how="outer")
    counted = flagged.groupby([rows[name] for name in by], dropna=False).agg(["size", "sum"])
    groups = each.groupby(by, dropna=False)
    table = pd.DataFrame({"n": groups.size()}).join(counted, how="outer").fillna(0).astype(int)
    table = table.assign(unit=unit, rows=table["size"] - table["sum"], flagged=table["sum"])[
        ["unit", "n", "rows", "flagged"]
    ]
    for trait in each:
        mean, count = groups[trait].mean(), groups[trait].count()
        margin = groups[trait].sem() * stdtrit(np.maximum(count - 1, 1), (1 + CONFIDENCE) / 2)
        table[trait], table[f"{trait}_low"], table[f"{trait}_high"] = mean, mean - margin, mean + margin
    flags = (
        raised(unreplicated=n < 2, mostly_flagged=bad > good)
        for n, good, bad in table[["n", "rows", "flagged"]].to_numpy()
    )
    return table.assign(flags=as_column(flags)).reset_index()
