"""Vector layers of a GIS: GeoPackages and shapefiles."""

import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from plant3d.errors import InputError
from plant3d.io.crs import parse_crs

DRIVERS = {".gpkg": "GPKG", ".shp": "ESRI Shapefile"}
MOST_FEATURES = 2_000_000


class Layer(NamedTuple):
    """Geometries (N,), each one's properties with None for a blank, and the CRS if the file names one."""

    geometries: np.ndarray
    properties: list[dict[str, Any]]
    crs: str | None


def read_layer(path: Path, kinds: Collection[str]) -> Layer:
    """The file's only layer of the first of these kinds of geometry that it has, such as `Point` or `Polygon`."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    try:
        layers = [(name, kind) for name, kind in pyogrio.list_layers(path) if kind]
        fitting = ([name for name, own in layers if kind in own] for kind in (*kinds, "Unknown"))
        if len(names := next(filter(None, fitting), [])) != 1:
            found = (
                f"the layers {', '.join(names)}"
                if names
                else f"no layer of {' or '.join(kinds).lower()} features"
            )
            raise InputError(f"{path} has {found}. Export the one that you mean to a file of its own.")
        facts = pyogrio.read_info(path, names[0])
        if facts["driver"] != DRIVERS[path.suffix.lower()] or facts["features"] > MOST_FEATURES:
            raise InputError(
                f"{path} is of another format than its name says, or far too large. Export it again."
            )
        meta, _, shapes, columns = pyogrio.raw.read(path, names[0], force_2d=True, datetime_as_string=True)
    except (DataSourceError, DataLayerError, UnicodeError) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Export it again, with the files beside it."
        ) from error
    table = pd.DataFrame(dict(zip(meta["fields"], columns, strict=True)), index=range(len(shapes)))
    table = table.convert_dtypes().astype(object)  # a blank turns a column of whole numbers into floats
    geometries = shapely.from_wkb(shapes, on_invalid="ignore")
    drawn = shapely.is_geometry(geometries) & ~shapely.is_empty(geometries)
    crs = parse_crs(meta["crs"])
    placed = crs is not None and not crs.is_engineering and not crs.name.startswith("Undefined")
    rows = table.where(table.notna(), None)[drawn].to_dict("index").values()
    return Layer(geometries[drawn], list(rows), meta["crs"] if placed else None)


def write_layer(polygons: np.ndarray, properties: pd.DataFrame, crs: str | None, path: Path) -> None:
    """A GeoPackage of (N,) polygons, with a row of properties each."""
    from pyogrio import raw

    names, columns = list[str](), []
    for name, column in properties.items():
        name = str(name)
        while name.lower() in {"fid", "geom", *map(str.lower, names)}:  # SQLite ignores case
            name += "_"
        names.append(name)
        numeric = pd.api.types.is_numeric_dtype(column := column.infer_objects())
        columns.append(
            column.to_numpy()
            if numeric
            else np.array([None if pd.isna(v) else str(v) for v in column], object)
        )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about a missing CRS
        raw.write(
            str(path),
            shapely.to_wkb(polygons),
            columns,
            names,
            driver="GPKG",
            geometry_type="Polygon",
            crs=crs,
        )
