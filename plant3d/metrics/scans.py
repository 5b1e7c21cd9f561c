"""Collecting each sample's scores, from one process or many, and averaging them by group."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat


class ScanScores(Metric):
    """Collects the scores of numbered scans. A scan that several processes were given counts once."""

    full_state_update = False
    rows: list[Tensor]

    def __init__(self, columns: tuple[str, ...]) -> None:
        super().__init__()
        self.columns = columns
        self.add_state("rows", default=[], dist_reduce_fx="cat")

    def update(self, scan: int, scores: dict[str, float]) -> None:
        row = [scan, *(scores[name] for name in self.columns)]
        self.rows.append(torch.tensor([row], dtype=torch.float32, device=self.device))  # MPS has no float64

    def compute(self) -> Tensor:
        """(scans, 1 + columns): each scan's number, then its scores."""
        rows = dim_zero_cat(self.rows).cpu()
        return rows[np.unique(rows[:, 0].numpy(), return_index=True)[1]]

    def table(self) -> pd.DataFrame:
        """One row a scan, indexed by its number."""
        rows = self.compute().reshape(-1, 1 + len(self.columns)).double().numpy()
        return pd.DataFrame(rows[:, 1:], index=rows[:, 0].astype(int), columns=self.columns)


def summarise(
    scans: pd.DataFrame, pooled: Callable[[pd.DataFrame], dict[str, float]] = lambda rows: {}
) -> pd.DataFrame:
    """Scores over `all` scans, then for each `stage/…`, `occlusion/…` and, if several, `source/…`.

    They are the columns' means, and what `pooled` makes of a group's rows.
    """
    groups = {"all": scans}
    for column in ("stage", "occlusion", "source"):
        if column in scans and (column != "source" or scans[column].nunique() > 1):
            groups |= {f"{column}/{name}": rows for name, rows in scans.groupby(column) if name}
    table = [
        {"group": name, "data": " and ".join(sorted(set(rows["data"]))), "scans": len(rows)}
        | rows.select_dtypes("number").mean().to_dict()
        | pooled(rows)
        for name, rows in groups.items()
    ]
    return pd.DataFrame(table).set_index("group")
