"""Tables of results."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from plant3d.io.outputs import atomic_path
from plant3d.io.tables.spreadsheet import escape

WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,10}")  # a spreadsheet gives these back as they were


def write_table(table: pd.DataFrame, path: Path, overwrite: bool = False, exact: Sequence[str] = ()) -> None:
    """Write a CSV file in which no text can run as a formula. Numbers get six digits, except in `exact` columns."""

    def safe(cell: object) -> object:
        return escape(cell) if isinstance(cell, str) and cell and not WHOLE_NUMBER.fullmatch(cell) else cell

    written = table.copy()
    for name, column in table.items():
        if name in exact or not pd.api.types.is_numeric_dtype(column):
            written[name] = pd.Series([safe(cell) for cell in column], table.index, object)
    with atomic_path(path, overwrite) as temporary:
        written.rename(columns=safe).to_csv(
            temporary, index=False, float_format="%.6g", errors="backslashreplace"
        )
