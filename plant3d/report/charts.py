"""The charts of a report, as data for its script. A point may stand for a row of the page's table."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from plant3d.report.headings import heading
from plant3d.report.pages import Tab, listed

MOST_NAMED = 40  # more lines than this get no legend
LIMITS = 1.96  # standard deviations, of Bland and Altman's limits of agreement
Chart = dict[str, Any]


def growth_tab(rows: pd.DataFrame, when: pd.Series, label: str, traits: Sequence[str]) -> list[Tab]:
    """For each trait, a line a plant through its rows, if any plant has two times."""
    rows = (
        rows.reset_index(drop=True).assign(_when=when.to_numpy()).dropna(subset="_when").sort_values("_when")
    )
    if not (rows.groupby("plant")["_when"].nunique() > 1).any():
        return []
    charts = []
    for trait in (trait for trait in traits if trait in rows and rows[trait].notna().any()):
        plants = rows.dropna(subset=trait).groupby("plant")
        series = [
            _series(str(name), own["_when"], own[trait], own.index, joined=True) for name, own in plants
        ]
        if len(series) > MOST_NAMED:
            series = [
                {"name": "", "joined": True}
                | {key: [v for s in series for v in (*s[key], None)] for key in ("x", "y", "rows")}
            ]
        charts.append(_chart(heading(trait), label, heading(trait), series))
    return [{"title": "Growth", "charts": charts}] * bool(charts)


def agreement_tab(title: str, pairs: pd.DataFrame, theirs: str = "By hand") -> list[Tab]:
    """A 1:1 and a Bland–Altman plot for each `trait` of pairs with a `reference`, a `value`, a `row` and a `leaf`."""
    charts = []
    for trait, own in pairs.groupby("trait", sort=False):
        name, leaves = (
            heading(str(trait)),
            {"leaves": listed(own["leaf"])} if own["leaf"].notna().all() else {},
        )
        mean, difference = (own["value"] + own["reference"]) / 2, own["value"] - own["reference"]
        low, high = (float(end(own[["value", "reference"]].to_numpy().ravel())) for end in (min, max))
        spread = LIMITS * difference.std() if len(own) > 1 else 0
        levels = [
            [mean.min(), level, mean.max(), level]
            for level in difference.mean() + spread * pd.Series([-1, 0, 1])
        ]
        charts += [
            _chart(
                f"{name}: 1:1",
                theirs,
                name,
                [_series("", own["reference"], own["value"], own["row"], **leaves)],
                [[low, low, high, high]],
            ),
            _chart(
                f"{name}: Bland–Altman",
                "Mean of the two",
                f"Ours less {theirs.lower()}",
                [_series("", mean, difference, own["row"], **leaves)],
                levels,
            ),
        ]
    return [{"title": title, "charts": charts}] * bool(charts)


def groups_tab(groups: pd.DataFrame, traits: Sequence[str]) -> list[Tab]:
    """Each group's means with their intervals, over the dates if there are several. The first column is the group."""
    group, charts = groups.columns[0], []
    dated = "date" in groups and groups["date"].nunique() > 1
    for trait in (trait for trait in traits if trait in groups and groups[trait].notna().any()):
        series = [
            _series(
                str(name) * dated,
                own["date"] if dated else own[group].astype(str),
                own[trait],
                None,
                joined=dated,
            )
            | {end: listed(own[f"{trait}_{end}"]) for end in ("low", "high")}
            for name, own in groups.groupby(group, sort=False)
        ]
        charts.append(_chart(heading(trait), "Date" if dated else group, heading(trait), series))
    return [{"title": "Groups", "charts": charts}] * bool(charts)


def _series(name: str, x: pd.Series, y: pd.Series, rows: Any, **more: Any) -> dict[str, Any]:
    return {
        "name": name,
        "x": listed(x),
        "y": listed(y),
        "rows": None if rows is None else listed(pd.Series(rows)),
    } | more


def _chart(
    title: str, x: str, y: str, series: list[dict[str, Any]], lines: Sequence[Sequence[float]] = ()
) -> Chart:
    return {"title": title, "x": x, "y": y, "series": series, "lines": lines}
