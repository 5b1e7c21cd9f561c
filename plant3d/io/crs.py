"""Coordinate reference systems. pyproj is imported only for a cloud that has one."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from plant3d.cloud import METRES_PER_UNIT, Unit
from plant3d.errors import InputError

if TYPE_CHECKING:
    from pyproj import CRS, Transformer

WGS84, WGS84_3D = "OGC:CRS84", "EPSG:4979"
UNKNOWN_HEIGHTS = 'VERT_CS["unknown",VERT_DATUM["unknown",2005],UNIT["metre",1],AXIS["Up",UP]]'
UNIT_NAMES = {"m": "metre", "cm": "centimetre", "mm": "millimetre", "ft": "foot", "us-ft": "US survey foot"}


@lru_cache(maxsize=16)
def parse_crs(text: str | None) -> "CRS | None":
    """The CRS for WKT or a code such as `EPSG:32649`; None if PROJ does not understand it."""
    if not text:
        return None
    import pyproj

    try:
        return pyproj.CRS(text)
    except pyproj.exceptions.CRSError:
        return None


def crs_units(text: str | None) -> tuple[Unit, Unit | None]:
    """The unit of x and y, and that of z if it differs. Metres without a CRS."""
    crs = parse_crs(text)
    if crs is None or not crs.axis_info:
        return "m", None
    axes = crs.axis_info
    horizontal = "degree" if crs.is_geographic else length_unit(axes[0].unit_conversion_factor)
    if len(axes) > 2:
        vertical = length_unit(axes[2].unit_conversion_factor)
    else:
        vertical = "m" if crs.is_geographic else horizontal
    return horizontal, None if vertical == horizontal else vertical


def length_unit(metres: float) -> Unit:
    """The unit of this length. Historical feet and metres count as the nearest modern one."""
    unit = min(METRES_PER_UNIT, key=lambda unit: abs(METRES_PER_UNIT[unit] - metres))
    if not math.isclose(METRES_PER_UNIT[unit], metres, rel_tol=1e-4):
        raise InputError(f"its CRS has a unit of {metres:g} m. Reproject the cloud to a CRS in metres.")
    return unit


def with_units(text: str, unit: Unit | None, z_unit: Unit | None, vertical: str | None = None) -> str:
    """The CRS as WKT, with the units that a file states beside it. `vertical` is the CRS of its heights, if known."""
    from pyproj import CRS
    from pyproj.crs import CompoundCRS

    def restated(crs: CRS, unit: Unit) -> CRS:
        if length_unit(crs.axis_info[0].unit_conversion_factor) == unit:
            return crs
        parts = crs.to_json_dict()
        parts.pop("id", None)
        for axis in parts["coordinate_system"]["axis"]:
            axis["unit"] = {
                "type": "LinearUnit",
                "name": UNIT_NAMES[unit],
                "conversion_factor": METRES_PER_UNIT[unit],
            }
        return CRS.from_json_dict(parts)

    given = crs = parse_crs(text)
    if crs is None or len(crs.axis_info) != 2 or crs.is_bound:
        return text
    if unit and crs.is_projected:
        crs = restated(crs, unit)
    heights = parse_crs(vertical)
    heights = heights if heights is not None and heights.is_vertical else None
    z_unit = z_unit or (length_unit(heights.axis_info[0].unit_conversion_factor) if heights else None)
    if z_unit and z_unit != ("m" if crs.is_geographic else crs_units(crs.to_wkt())[0]):
        crs = CompoundCRS(f"{crs.name} + height", [crs, restated(heights or CRS(UNKNOWN_HEIGHTS), z_unit)])
    return text if crs is given else crs.to_wkt()


def reproject(xy: np.ndarray, source: str, target: str) -> np.ndarray:
    """(N, 2) eastings and northings or longitudes and latitudes, or (N, 3) with z, from one CRS to another."""
    return np.column_stack(_transformer(source, target).transform(*xy.T))


@lru_cache(maxsize=16)
def _transformer(source: str, target: str) -> "Transformer":
    import pyproj

    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(f"cannot be converted to the scan's CRS ({error}). Save it in that CRS.") from error
