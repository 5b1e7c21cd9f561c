"""What every command adds for `--reference` and `--group`. Neither changes a figure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from plant3d.io.tables.writing import write_table
from plant3d.pipelines.trials.agreement import Reference, agreement_table
from plant3d.pipelines.trials.groups import group_column, group_table
from plant3d.report.charts import agreement_tab, groups_tab
from plant3d.report.pages import Tab, table_tab

AGREEMENT, GROUPS = "agreement.csv", "groups.csv"


@dataclass(kw_only=True)
class Results:
    """What a command's results share: the report's path, lines that sum them up, and a message for each failure."""

    report: Path | None = None
    summary: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    agreement: pd.DataFrame | None = None
    groups: pd.DataFrame | None = None


class Comparisons:
    """Made before the work, so that a mistake in either option costs no time."""

    def __init__(
        self,
        reference: str | Path | None,
        group: str | None,
        key: str,
        traits: Sequence[str],
        leaf_traits: Sequence[str] = (),
    ) -> None:
        self._group, self._key, self._traits = group, key, traits
        self._reference = Reference.read(Path(reference), key, traits, leaf_traits) if reference else None
        self.names = [AGREEMENT] * bool(reference) + [GROUPS] * bool(group)

    def find_group(self, columns: Sequence[str], source: str) -> None:
        self._group = self._group and group_column(self._group, list(columns), source)

    def write(
        self,
        results: Results,
        rows: pd.DataFrame,
        folder: Path,
        leaves: pd.DataFrame | None = None,
        plots: pd.DataFrame | None = None,
    ) -> list[Tab]:
        """Write both tables, add them and their lines to the `results`, and return their tabs for the report."""
        tabs = []
        if reference := self._reference:
            pairs = reference.pairs(rows, leaves)
            write_table(table := agreement_table(pairs), folder / AGREEMENT)
            results.agreement = table
            results.summary += [
                f"Against {row.n} hand measurements, {row.trait} has bias {row.bias:+.3g} and RMSE {row.rmse:.3g}."
                for row in table.itertuples()
            ]
            if unused := len(reference.figures) - len(pairs):
                results.summary.append(
                    f"Figures of {reference.path.name} that match none of ours by name, leaf and date: {unused}."
                )
            tabs += agreement_tab("Agreement", pairs) + table_tab("Its figures", table)
        if self._group:
            results.groups = group_table(
                rows, self._group, "plant" if "plant" in rows else self._key, self._traits, plots
            )
            write_table(results.groups, folder / GROUPS)
            tabs += groups_tab(results.groups, self._traits) + table_tab("Their means", results.groups)
        return tabs
