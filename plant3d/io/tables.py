"""Small tables that people keep in spreadsheets."""

import csv
import io
from pathlib import Path

import pandas as pd

from plant3d.errors import InputError
from plant3d.io.paths import atomic_path
from plant3d.io.spreadsheet import escape, unescape


def read_table(path: Path, key: str) -> list[dict[str, str]]:
    """Rows as text by lower-case column name. The header is the first line that names the column `key`."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    for start, line in enumerate(lines):
        splits = {sep: next(csv.reader([line], delimiter=sep), []) for sep in ",;\t|"}
        for separator, cells in sorted(splits.items(), key=lambda item: -len(item[1])):
            header = [cell.strip().lower() for cell in cells]
            if key in header:
                rows = csv.reader(io.StringIO("".join(lines[start + 1 :])), delimiter=separator)
                table = (
                    dict(zip(header, (unescape(cell.strip()) for cell in row), strict=False)) for row in rows
                )
                return [row for row in table if row.get(key)]
    raise InputError(f"{path} has no column called {key!r}. Add a header line that names it.")


def write_table(table: pd.DataFrame, path: Path, overwrite: bool = False) -> None:
    """Write a CSV file, without the index, in which no text can run as a spreadsheet formula."""
    safe = table.map(lambda cell: escape(cell) if isinstance(cell, str) and cell else cell)
    with atomic_path(path, overwrite) as temporary:
        safe.to_csv(temporary, index=False, float_format="%.6g")
