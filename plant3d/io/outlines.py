"""Outlines of plots and crowns."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from shapely.geometry import shape

from plant3d.errors import InputError
from plant3d.io.crs import WGS84
from plant3d.io.layers import DRIVERS, Layer, read_layer
from plant3d.io.outputs import atomic_path


@dataclass(frozen=True)
class Outlines:
    """Polygons (P,), each one's properties, and the CRS that the file names, if it names one."""

    polygons: np.ndarray
    properties: list[dict[str, Any]]
    crs: str | None

    @property
    def likely_crs(self) -> str | None:
        """The one that the file names, or longitude and latitude if the numbers allow it, as GeoJSON demands."""
        in_degrees = (np.abs(shapely.total_bounds(self.polygons)) <= [180, 90, 180, 90]).all()
        return self.crs or (WGS84 if in_degrees else None)


def read_outlines(path: Path) -> Outlines:
    """The polygons of a GeoPackage, a shapefile or GeoJSON. Points and lines in it are passed over."""
    polygons, properties, crs = (
        read_layer(path, ["Polygon"]) if path.suffix.lower() in DRIVERS else _read_geojson(path)
    )
    if not len(polygons):
        raise InputError(f"{path} holds no polygons. Draw each plot as one.")
    return Outlines(shapely.make_valid(polygons), properties, crs)


def _read_geojson(path: Path) -> Layer:
    """GDAL would give every property one type, and take a file without a CRS to be in degrees."""
    try:
        content = json.loads(path.read_bytes())
        features = content["features"] if content["type"] == "FeatureCollection" else [content]
        areas = [f for f in features if (f["geometry"] or {}).get("type") in ("Polygon", "MultiPolygon")]
        polygons = shapely.force_2d([shape(feature["geometry"]) for feature in areas])
        properties = [dict(feature.get("properties") or {}) for feature in areas]
        crs = (content.get("crs") or {}).get("properties", {}).get("name")
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(
            f"{path} is not GeoJSON ({error}). Export the plots as GeoJSON, a GeoPackage or a shapefile."
        ) from error
    return Layer(polygons, properties, crs)


def write_outlines(polygons: np.ndarray, properties: pd.DataFrame, path: Path) -> None:
    """GeoJSON of polygons (P,) with a row of properties each."""
    rows = properties.to_json(orient="records", lines=True).splitlines()
    features = (
        f'{{"type":"Feature","properties":{row},"geometry":{polygon}}}'
        for row, polygon in zip(rows, shapely.to_geojson(shapely.orient_polygons(polygons)), strict=True)
    )
    with atomic_path(path) as temporary:
        temporary.write_text(
            f'{{"type":"FeatureCollection","features":[{",".join(features)}]}}', encoding="utf-8"
        )
