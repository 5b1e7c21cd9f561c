"""A table of runs as Markdown and as a plot, with the paper's figures beside ours."""

import re
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from plant3d.report.colours import LEAVES, MEASURED, TRUTH
from plant3d.report.figures import save_figure

STATED = {
    "data": "Data",
    "preset": "Preset",
    "budget": "Budget a run",
    "seed": "Seeds",
    "hardware": "Hardware",
}
NOT_A_MATCH = (
    "The paper's figures are from its own data and budget: compare the order of the rows, not the values."
)


def method(table: pd.DataFrame) -> dict[str, str]:
    """How the figures were obtained, by heading."""
    distinct = {
        heading: table[column].dropna().convert_dtypes().unique() for column, heading in STATED.items()
    }
    return {heading: "; ".join(map(str, values)) or "none yet" for heading, values in distinct.items()}


def markdown(table: pd.DataFrame, title: str, columns: Mapping[str, str], after: Sequence[str] = ()) -> str:
    """The table with these columns and headings, its method, and the paragraphs `after`."""
    shown = {
        prefix + name: f"{heading}, paper" if prefix else heading
        for name, heading in columns.items()
        for prefix in ("", "paper_")
        if prefix + name in table
    }
    lines = [["", *map(_plain, shown.values())], ["---", *["--:"] * len(shown)]]
    for name, seeds in table.groupby("row", sort=False):
        for _, line in seeds.iterrows():
            state = "" if line["status"] == "finished" else f" ({line['status']})"
            lines.append([_plain(_label(line, len(seeds) > 1)) + state, *(_number(line[c]) for c in shown)])
        if (seeds["status"] == "finished").sum() > 1:
            figures = seeds[list(shown)].apply(pd.to_numeric, errors="coerce")
            spreads = (
                _number(figures[c].mean()) + f" ± {_number(figures[c].std())}" * (not c.startswith("paper_"))
                for c in shown
            )
            lines.append([f"**{_plain(str(name))}, mean ± SD**", *spreads])
    paragraphs = [
        f"# {_plain(title)}",
        "\n".join(f"| {' | '.join(cells)} |" for cells in lines),
        "\n".join(f"- {heading}: {_plain(text)}" for heading, text in method(table).items()),
        *[NOT_A_MATCH] * any(name.startswith("paper_") for name in shown),
        *filter(None, after),
    ]
    return "\n\n".join(paragraph.strip() for paragraph in paragraphs) + "\n"


def draw_table(table: pd.DataFrame, title: str, columns: Mapping[str, str], path: Path) -> None:
    """A panel of bars for each column."""
    figure = Figure(figsize=(2.5 + 4 * len(columns), 1.9 + 0.45 * len(table)), layout="constrained")
    places, repeated = np.arange(len(table)), table["row"].duplicated(keep=False)
    panels = figure.subplots(1, len(columns), squeeze=False, sharey=True)[0]
    for axes, (name, heading) in zip(panels, columns.items(), strict=True):
        series = {"ours": (name, MEASURED), "the paper, on its own data": (f"paper_{name}", "#c3c8d0")}
        series = {label: style for label, style in series.items() if style[0] in table}
        for order, (label, (column, colour)) in enumerate(series.items()):
            values, height = pd.to_numeric(table[column], errors="coerce"), 0.8 / len(series)
            bars = axes.barh(places - 0.4 + (order + 0.5) * height, values, height, color=colour, label=label)
            axes.bar_label(bars, ["" if pd.isna(v) else _number(v) for v in values], padding=2, fontsize=8)
        if f"input_{name}" in table:
            marks = (table[f"input_{name}"], places - 0.5, places + 0.5)
            axes.vlines(*marks, colors=TRUTH, linestyles=":", label="our input, uncompleted")
        axes.set_xlabel(heading, parse_math=False)
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    labels = [_label(line, repeated[index]) for index, line in table.iterrows()]
    panels[0].set_yticks(places, labels, parse_math=False)
    panels[0].set_ylim(len(table) - 0.5, -0.5)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    _save(figure, table, title, path)


def draw_trends(
    table: pd.DataFrame,
    title: str,
    columns: Mapping[str, str],
    setting: str,
    values: Sequence[float],
    path: Path,
) -> None:
    """A panel for each column against the rows' values of a setting, with a line for each family of rows."""
    figure = Figure(figsize=(1 + 4.5 * len(columns), 4.6), layout="constrained")
    families = table.assign(value=values).groupby(table["row"].str.rsplit(",", n=1).str[0], sort=False)
    for axes, (name, heading) in zip(
        figure.subplots(1, len(columns), squeeze=False)[0], columns.items(), strict=True
    ):
        for (family, rows), colour in zip(families, cycle(LEAVES)):
            means = pd.to_numeric(rows[name], errors="coerce").groupby(rows["value"]).mean()
            axes.plot(means, marker="o", color=colour, label=family)
        axes.set_xlabel(setting, parse_math=False)
        axes.set_ylabel(heading, parse_math=False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    _save(figure, table, title, path)


def _save(figure: Figure, table: pd.DataFrame, title: str, path: Path) -> None:
    facts = method(table)
    caption = f"{title}\n{facts['Data']}; preset {facts['Preset']}; {facts['Budget a run']}"
    figure.suptitle(caption, fontsize=10, parse_math=False, wrap=True)
    save_figure(figure, path)


def _label(line: pd.Series, with_seed: bool) -> str:
    return f"{line['row']}, seed {line['seed']:.0f}" if with_seed else line["row"]


def _number(value: object) -> str:
    if not isinstance(value, int | float | np.number):
        return "–" if value is None else _plain(str(value))
    number = float(value)
    if not np.isfinite(number):
        return "–"
    return format(number, ",.0f" if number.is_integer() else ".3f" if abs(number) >= 1e-3 else ".2g")


def _plain(text: str) -> str:
    """Keeps a user's text from acting as Markdown or HTML."""
    return re.sub(r"([\\`*|<>\[\]])", r"\\\1", " ".join(text.split()))
