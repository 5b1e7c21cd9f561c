"""Carving a plant from its masks of one day, and the table of such plants."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from plant3d.cloud import Cloud
from plant3d.errors import InputError
from plant3d.geometry.silhouette import Outline
from plant3d.geometry.turntable.cameras import Silhouettes
from plant3d.geometry.turntable.carving import FEWEST_VIEWS, carve
from plant3d.io.outputs import file_stems
from plant3d.pipelines.trials.flags import raised

TRAITS = ("height_m", "width_m", "volume_m3", "projected_area_m2")
MOST_PIXELS = 640  # along the plant; a voxel is one of them
ENOUGH_VIEWS, WIDEST_GAP_DEG = 6, 61
FOOT = 0.03  # of the height


class Visit(NamedTuple):
    """One plant's photos of one day, as rows of the catalogue, and the name of its cloud."""

    photos: pd.DataFrame
    stem: str


class Carved(NamedTuple):
    """A plant with its foot at the origin and z up: in metres, or else 1 tall. `row` has its `TRAITS` and flags."""

    cloud: Cloud
    row: dict[str, Any]


def visits(catalogue: pd.DataFrame) -> Iterator[Visit]:
    """A cloud's name has the date if its plant has several."""
    groups = catalogue.groupby(["plant", catalogue["time"].dt.strftime("%Y-%m-%d").fillna("")], sort=False)
    days = pd.Series([plant for plant, _ in groups.groups]).value_counts()
    names = (f"{plant}_{day}" if days[plant] > 1 and day else plant for (plant, day), _ in groups)
    return (Visit(photos, stem) for (_, photos), stem in zip(groups, file_stems(names), strict=True))


def carve_visit(photos: pd.DataFrame, outlines: Sequence[Outline]) -> Carved:
    """From each photo's `angle_deg` and `mm_per_pixel`, and its outline."""
    plant, usable = photos["plant"].iloc[0], np.array([outline.plants == 1 for outline in outlines])
    angles, scales = photos["angle_deg"].to_numpy(float)[usable], photos["mm_per_pixel"].dropna()
    if len(np.unique(angles % 360)) < FEWEST_VIEWS:
        raise InputError(
            f"{plant}: fewer than {FEWEST_VIEWS} angles show one plant. Give 6 or more side views of it."
        )
    kept = [outline for outline, fit in zip(outlines, usable, strict=True) if fit]
    if len({outline.mask.shape for outline in kept}) > 1 or scales.max() > 1.01 * scales.min():
        raise InputError(
            f"{plant}: its photos differ in size or scale. Give those of one fixed camera, uncropped."
        )
    carving = carve(Silhouettes.of([outline.mask for outline in kept], np.radians(angles), MOST_PIXELS))
    if not len(xyz := carving.voxels) or np.median(carving.explained) < 0.3:
        raise InputError(
            f"{plant}: its views contradict each other. Check their angles, and that the camera stood still."
        )

    height, pixel_m = np.ptp(xyz[:, 2]) + carving.side, scales.mean() / 1000
    near = xyz[np.hypot(*(xyz[:, :2] - np.median(xyz[:, :2], axis=0)).T) < 0.3 * height]
    near = near if len(near) else xyz
    foot = np.append(
        np.median(near[near[:, 2] < near[:, 2].min() + FOOT * height, :2], axis=0),
        near[:, 2].min() - carving.side / 2,
    )
    height, cut = (
        xyz[:, 2].max() + carving.side / 2 - foot[2],
        frozenset[str]().union(*(outline.cut for outline in kept)),
    )
    columns = shapely.multipoints(np.unique(xyz[:, :2] @ [1, 1j]).view(float).reshape(-1, 2))
    width, whole = (
        2 * shapely.minimum_bounding_radius(columns.convex_hull) + carving.side,
        not cut - {"bottom"},
    )
    lines = np.sort(angles[carving.used] % 180)
    flags = raised(
        views_disagree=not (carving.coherent and usable.all()),
        few_views=carving.used.sum() < ENOUGH_VIEWS
        or np.diff(lines, append=lines[0] + 180).max() > WIDEST_GAP_DEG,
        cut_by_edge=cut,
    )
    row = {
        "views": int(carving.used.sum()),
        "height_m": np.nan if cut & {"top", "bottom"} else height * pixel_m,
        "width_m": np.nan if cut & {"left", "right"} else width * pixel_m,
        "volume_m3": len(xyz) * (carving.side * pixel_m) ** 3 if whole else np.nan,
        "projected_area_m2": np.mean([outline.mask.sum() for outline in kept]) * pixel_m**2
        if whole
        else np.nan,
        "flags": ";".join(flags),
    }
    return Carved(Cloud((xyz - foot) * (pixel_m if len(scales) else 1 / height)), row)


def plant_row(visit: Visit, carved: Carved, copied: Sequence[str]) -> dict[str, Any]:
    """The row of `plants.csv`, with those of the manifest's `copied` columns on which the photos agree."""
    photos = visit.photos
    labels = {name: photos[name].iloc[0] if photos[name].nunique() == 1 else None for name in copied}
    return {
        "plant": photos["plant"].iloc[0],
        **labels,
        "time": photos["time"].min(),
        "cloud": f"{visit.stem}.laz",
    } | carved.row
