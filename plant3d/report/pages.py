"""`report.html`: one file, with its scripts, style and data inside, that opens offline."""

import base64
import io
import json
import re
from collections.abc import Sequence
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from plant3d.io import atomic_path
from plant3d.report.colours import ADDED, MEASURED, TRUTH
from plant3d.report.headings import HEADINGS

SCRIPTS = ("common", "table", "gestures", "map", "viewer", "charts", "review")
HIDDEN = ("x", "y", "z", "number", "description", "cloud")
Tab = dict[str, Any]


def write_report(
    path: Path,
    heading: str,
    notes: Sequence[str],
    rows: pd.DataFrame,
    keys: Sequence[str],
    tabs: Sequence[Tab],
    **panels: Any,
) -> None:
    """A page on which to review `rows`, which the columns `keys` name.

    Args:
        panels: What its script draws beside them: `map` with its `traits`, `clouds`, `pictures`, `leaves`, and the
            captions `mapKey` and `viewKey`.
    """
    data = {
        "heading": heading,
        "notes": notes,
        "rows": table_data(rows),
        "keys": keys,
        "tabs": tabs,
        "headings": HEADINGS,
        "hidden": HIDDEN,
        "colours": {"measured": MEASURED, "added": ADDED, "stem": TRUTH},
    } | panels
    parts = {
        "style": _text("page.css"),
        "script": "".join(_text(f"{name}.js") for name in SCRIPTS),
        "library": _plotly() if any("charts" in tab for tab in tabs) else "",
        # With no "<" in it, no name can end the element that holds the data.
        "data": json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    }
    with atomic_path(path) as temporary:
        temporary.write_text(
            re.sub(r"{{(\w+)}}", lambda found: parts[found[1]], _text("shell.html")), encoding="utf-8"
        )


def table_tab(title: str, table: pd.DataFrame | None, rows: pd.Series | None = None) -> list[Tab]:
    """A tab, if the table has rows. `rows` are the places in the page's own table to which they lead, or NaN."""
    if table is None or table.empty:
        return []
    return [{"title": title, "table": table_data(table), "rows": None if rows is None else listed(rows)}]


def table_data(table: pd.DataFrame) -> dict[str, Any]:
    """Its `columns` and, row by row, its `data`."""
    times = {
        name: column.dt.strftime("%Y-%m-%d %H:%M") for name, column in table.select_dtypes("datetime").items()
    }
    return json.loads(table.assign(**times).to_json(orient="split", index=False, double_precision=6))


def listed(values: pd.Series) -> list[Any]:
    """With None for a blank."""
    return json.loads(values.to_json(orient="values", double_precision=6, date_format="iso"))


def picture_data(pixels: np.ndarray) -> str:
    """An image's address that holds the (rows, columns, 3) image itself."""
    Image.fromarray(pixels).save(stored := io.BytesIO(), "JPEG", quality=82)
    return f"data:image/jpeg;base64,{base64.b64encode(stored.getvalue()).decode()}"


def _text(name: str) -> str:
    return (files(__package__) / "page" / name).read_text("utf-8")


def _plotly() -> str:
    """Its makers' package holds the script. Importing that package is slow, and not needed."""
    package = find_spec("plotly")
    assert package and package.origin
    return (Path(package.origin).parent / "package_data/plotly.min.js").read_text("utf-8")
