"""`report.html`: one file, with its script, style and data inside, that opens offline."""

import base64
import io
import json
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from plant3d.io import atomic_path


def write_report(path: Path, name: str, data: dict[str, Any], viewer: bool = False) -> None:
    """Fill the page of that name, whose own script follows the common one and, if asked, the 3D viewer."""

    def text(file: str) -> str:
        return (files(__package__) / "page" / file).read_text("utf-8")

    parts = {
        "style": text("page.css"),
        "script": text("common.js") + text("viewer.js") * viewer + text(f"{name}.js"),
    }
    # With no "<" in it, no name can end the element that holds the data. It goes in last, so none is expanded.
    parts["data"] = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    page = text("shell.html").replace("{{name}}", f"plant3d {name}").replace("{{body}}", text(f"{name}.html"))
    for key, part in parts.items():
        page = page.replace(f"{{{{{key}}}}}", part)
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def table_data(table: pd.DataFrame | None) -> dict[str, Any] | None:
    """Its `columns` and, row by row, its `data`."""
    if table is None:
        return None
    times = {
        name: column.dt.strftime("%Y-%m-%d %H:%M") for name, column in table.select_dtypes("datetime").items()
    }
    return json.loads(table.assign(**times).to_json(orient="split", index=False, double_precision=5))


def picture_data(pixels: np.ndarray) -> str:
    """An image's address that holds the (rows, columns, 3) image itself."""
    Image.fromarray(pixels).save(stored := io.BytesIO(), "JPEG", quality=82)
    return f"data:image/jpeg;base64,{base64.b64encode(stored.getvalue()).decode()}"
