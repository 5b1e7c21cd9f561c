"""Hand measurements beside ours: `agreement.csv`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from plant3d.errors import InputError
from plant3d.io.tables.dates import read_times
from plant3d.io.tables.reading import number_in, read_table
from plant3d.pipelines.trials.flags import as_column, raised
from plant3d.pipelines.trials.names import name_columns

PAIR_COLUMNS = ["trait", "row", "leaf", "reference", "value", "flagged"]
FEWEST_PAIRS, ENOUGH_PAIRS = 3, 10
SUFFIX = re.compile(r"\.(jpe?g|png|tiff?|la[sz]|ply|pcd|e57|npy|xyz)$")


@dataclass(frozen=True)
class Reference:
    """A row for each figure: whose it is (`name`, `leaf`, `date`), its `trait`, and the `reference` value."""

    path: Path
    key: str
    figures: pd.DataFrame

    @classmethod
    def read(cls, path: Path, key: str, traits: Sequence[str], leaf_traits: Sequence[str] = ()) -> Self:
        """Rows are named in the column `key`. Those with a `leaf` hold `leaf_traits`, and repeats are averaged."""
        rows = read_table(path, key, (*name_columns(key), "photo", "file"))
        dates = read_times([row.get("date", "") for row in rows], path)
        records = []
        for row, date in zip(rows, dates, strict=True):
            leaf = number_in(row, "leaf", path, row[key]) if leaf_traits and row.get("leaf") else np.nan
            for trait in (trait for trait in (*traits, *leaf_traits) if row.get(trait)):
                _check_unit(trait, row.get(f"{trait} unit", ""), path)
                of_leaf = trait in leaf_traits and (trait not in traits or np.isfinite(leaf))
                if of_leaf and np.isnan(leaf):
                    raise InputError(
                        f"{path}: {trait} of {row[key]} is a leaf's trait. Give its number in a column called leaf."
                    )
                day = "" if pd.isna(date) else f"{date:%Y-%m-%d}"
                records.append(
                    (
                        _plain(row[key]),
                        leaf if of_leaf else np.nan,
                        day,
                        trait,
                        number_in(row, trait, path, row[key]),
                    )
                )
        if not records:
            raise InputError(
                f"{path} has no figure under one of our column names. Use any of {', '.join([*traits, *leaf_traits])}."
            )
        figures = pd.DataFrame(records, columns=["name", "leaf", "date", "trait", "reference"])
        return cls(
            path, key, figures.groupby(list(figures)[:-1], dropna=False, sort=False).mean().reset_index()
        )

    def pairs(self, rows: pd.DataFrame, leaves: pd.DataFrame | None = None) -> pd.DataFrame:
        """`PAIR_COLUMNS` for each figure that we have too. `leaves` has a `row`: the place of its plant in `rows`."""
        rows = rows.reset_index(drop=True)
        names, dates = rows[self.key].map(_plain), rows.get("date", pd.Series("", rows.index))
        owners = pd.DataFrame({"name": names, "our_date": dates, "row": rows.index})
        owners = pd.concat(
            [owners, owners.assign(name=names.str.replace(".*/", "", regex=True))]
        ).drop_duplicates()
        found = self.figures.reset_index(names="figure").merge(owners, on="name")
        found = found[
            (found["date"] == found["our_date"]) | (found["date"] == "") | (found["our_date"] == "")
        ]
        found = found[
            ~found["figure"].duplicated(keep=False)
        ]  # of several dates or folders, which is not said
        tables = [rows.assign(row=rows.index, leaf=np.nan), *([] if leaves is None else [leaves])]
        ours = pd.concat(
            table.assign(flagged=table["flags"] != "").melt(
                ["row", "leaf", "flagged"],
                [name for name in found["trait"].unique() if name in table],
                "trait",
            )
            for table in tables
        )
        pairs = found.merge(ours.astype({"leaf": float, "value": float}), on=["row", "leaf", "trait"]).dropna(
            subset="value"
        )
        bearing = pairs["trait"] == "azimuth_deg"
        pairs.loc[bearing, "value"] -= 360 * ((pairs["value"] - pairs["reference"]) / 360).round()
        return pairs[PAIR_COLUMNS]


def agreement_table(pairs: pd.DataFrame) -> pd.DataFrame:
    """For each trait: bias (ours less theirs), RMSE, Pearson's R² and Lin's concordance, over all its pairs."""
    rows = []
    for trait, own in pairs.groupby("trait", sort=False):
        ours, theirs = own["value"].to_numpy(), own["reference"].to_numpy()
        bias, shared = (ours - theirs).mean(), np.mean((ours - ours.mean()) * (theirs - theirs.mean()))
        varied = len(own) >= FEWEST_PAIRS and ours.var() * theirs.var() > 0
        r2 = shared**2 / (ours.var() * theirs.var()) if varied else np.nan
        concordance = 2 * shared / (ours.var() + theirs.var() + bias**2) if varied else np.nan
        rmse = np.sqrt(np.mean((ours - theirs) ** 2))
        rows.append((trait, len(own), own["flagged"].sum(), theirs.mean(), bias, rmse, r2, concordance))
    table = pd.DataFrame(
        rows, columns=["trait", "n", "flagged", "reference_mean", "bias", "rmse", "r2", "concordance"]
    )
    return table.assign(flags=as_column(raised(few_pairs=count < ENOUGH_PAIRS) for count in table["n"]))


def _plain(name: object) -> str:
    """Case, a file's suffix, and zeros before a number tell nothing apart."""
    text = SUFFIX.sub("", str(name).strip().casefold().replace("\\", "/"))
    return str(int(text)) if text.isdecimal() else text


def _check_unit(trait: str, unit: str, path: Path) -> None:
    if re.search(r"\b(cm|mm|ft|in)", unit) and re.search(r"_m\d?$", trait):
        raise InputError(f"{path}: {trait} is headed as {unit}. Give it in metres, as its name says.")
