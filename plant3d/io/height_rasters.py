"""GeoTIFFs of heights: surface, terrain and canopy height models (DSM, DTM and CHM)."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from plant3d.cloud import METRES_PER_UNIT, Cloud, Unit
from plant3d.errors import InputError
from plant3d.io.crs import crs_units
from plant3d.io.images import DEGREE_M, open_raster

SUFFIXES = (".tif", ".tiff")
FINEST_M, PIXELS_AT_ONCE = 0.05, 2_000_000
HIGHEST, LOWEST = 30_000, -2000  # beyond these lie the no-data values that files forget to declare


def surface_points(path: Path, unit: Unit | None) -> Iterator[Cloud]:
    """A point for each pixel, in pieces. Pixels finer than 5 cm are thinned."""
    with open_raster(path) as file:
        _check(file, path)
        crs = file.crs.to_wkt() if file.crs else None
        own, z_unit = (unit, None) if unit else crs_units(crs)
        step = max(1, int(FINEST_M / (max(file.res) * METRES_PER_UNIT.get(own, DEGREE_M))))
        rows = step * max(1, PIXELS_AT_ONCE * step // file.width)
        for top in range(0, file.height, rows):
            heights = _heights(file, ((top, min(top + rows, file.height)), (0, file.width)))[::step, ::step]
            row, column = np.nonzero(np.isfinite(heights))
            x, y, _ = _placement(file) @ [column * step + 0.5, top + row * step + 0.5, np.ones(len(row))]
            xyz = np.column_stack([x, y, heights[row, column]])
            yield Cloud(xyz, {}, crs, own, "z", z_unit=z_unit, unit_assumed=not (unit or crs))


def heights_at(path: Path, places: Callable[[str | None], np.ndarray]) -> tuple[np.ndarray, float | None]:
    """(N,) heights, NaN where there are none, and their unit in metres if the file says.

    Args:
        places: Gives the (N, 2) positions in the file's CRS.
    """
    with open_raster(path) as file:
        _check(file, path)
        crs = file.crs.to_wkt() if file.crs else None
        pixels = (
            np.linalg.solve(_placement(file), np.pad(places(crs).T, ((0, 1), (0, 0)), constant_values=1))[
                1::-1
            ]
            - 0.5
        )
        low, high = (
            np.clip(end, 0, file.shape).astype(int) for end in (pixels.min(axis=1), pixels.max(axis=1) + 2)
        )
        if (high <= low).any():
            return np.full(pixels.shape[1], np.nan), None
        window = _heights(file, tuple(zip(low.tolist(), high.tolist(), strict=True)))
    unit, z_unit = crs_units(crs)
    found = ndimage.map_coordinates(window, pixels - low[:, None], order=1, cval=np.nan)
    return found, METRES_PER_UNIT[z_unit or unit] if crs else None


def write_heights(
    pieces: Iterable[tuple[np.ndarray, np.ndarray]],
    size: np.ndarray,
    placement: np.ndarray,
    crs: str | None,
    path: Path,
) -> None:
    """A GeoTIFF of `size` (2,), columns by rows, with NaN for no data.

    Args:
        pieces: The first column and row (2,) of each, and its heights (rows, columns).
        placement: (2, 3) from column, row and 1 to map coordinates.
    """
    import rasterio

    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "sparse_ok": True, "bigtiff": "if_safer"}
    place = rasterio.Affine(*placement.ravel())
    with rasterio.open(
        path, "w", "GTiff", *size.tolist(), 1, crs, place, "float32", np.nan, **layout
    ) as file:
        for (left, top), heights in pieces:
            file.write(heights, 1, window=((top, top + len(heights)), (left, left + heights.shape[1])))


def _check(file: Any, path: Path) -> None:
    if file.count > 2:
        raise InputError(
            f"{path} has {file.count} bands, like a picture. Give a raster of heights, and an orthophoto as --ortho."
        )
    if file.transform.is_identity:
        raise InputError(f"{path} has no place on a map. Export a GeoTIFF, or keep its world file beside it.")


def _placement(file: Any) -> np.ndarray:
    return np.reshape(file.transform, (3, 3))


def _heights(file: Any, window: Any) -> np.ndarray:
    heights = (
        file.read(1, window=window, masked=True).astype(float).filled(np.nan) * file.scales[0]
        + file.offsets[0]
    )
    return np.where((heights > LOWEST) & (heights < HIGHEST), heights, np.nan)
