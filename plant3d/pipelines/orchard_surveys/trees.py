"""Every tree of a survey, found and measured tile by tile."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from plant3d.errors import InputError
from plant3d.geometry.orchard.crown_segmentation import CanopyHeightModel, segment_crowns
from plant3d.geometry.orchard.crown_traits import CrownShape, crown_shape
from plant3d.geometry.tiles import Box
from plant3d.pipelines.orchard_surveys.cloud import SurveyCloud, Tile
from plant3d.pipelines.orchard_surveys.rasters import HeightMosaic
from plant3d.pipelines.trials.flags import as_column, raised
from plant3d.workers import share_out

TRAITS = (
    "height_m",
    "crown_area_m2",
    "crown_volume_m3",
    "cover",
    "height_p95_m",
    "projected_area_m2",
    "crown_length_m",
    "crown_width_m",
)
FINEST_COVER_M, COARSEST_COVER_M = 0.05, 0.2  # larger squares hide the gaps, and every crown looks closed
SHORTEST_TREE_M, SMALLEST_CROWN_M2, FEWEST_POINTS = 0.6, 0.12, 12
MARGIN_M, SLACK_M = 12.0, 0.6
LONGEST_CROWN, LARGEST_CROWN, PEERS = 2.5, 3.5, 13  # times its width; times the upper quartile of its peers


class FoundTree(NamedTuple):
    """A tree's points (N, 3), its crown and that's middle (2,), in local coordinates, and its colours (N, 3).

    `slots` are those of its points in the survey's store, repeated ones too.
    """

    xyz: np.ndarray
    colours: np.ndarray
    slots: np.ndarray
    shape: CrownShape
    middle: np.ndarray
    traits: dict[str, float]
    flags: tuple[str, ...]


def find_trees(survey: SurveyCloud, planted: np.ndarray | None, mosaic: HeightMosaic) -> Iterator[FoundTree]:
    """Each tree once. Neighbouring tiles may place a tree a little apart, so both look, and the first keeps it.

    Args:
        planted: (P, 2) the places on a planting map, which seed the crowns.
        mosaic: Is given each tile's canopy height model.
    """
    seeds = (
        np.empty((0, 3))
        if planted is None
        else np.column_stack([planted, KDTree(planted).query(planted, 2)[0][:, 1]])
    )
    at_edges, margin = np.empty((0, 2)), max(MARGIN_M, 2 * (survey.crown_width or 0))
    search, boxes = partial(_search_tile, survey, seeds, margin), survey.boxes
    searched = share_out(search, zip(boxes), len(boxes), "Measuring", survey.points.slots / 1e6 / len(boxes))
    for number, found in enumerate(searched):
        if not found:
            continue
        mosaic.add(found[0], box := boxes[number])
        earlier, inner = at_edges[box.widened(2 * SLACK_M).holds(at_edges)], box.widened(-2 * SLACK_M)
        for tree in found[1]:
            if not (len(earlier) and np.hypot(*(earlier - tree.middle).T).min() < SLACK_M):
                if not inner.holds(tree.middle[None])[0]:
                    at_edges = np.vstack([at_edges, tree.middle])
                yield tree


def _search_tile(
    survey: SurveyCloud, seeds: np.ndarray, margin: float, box: Box
) -> tuple[CanopyHeightModel, list[FoundTree]] | None:
    if not (tile := survey.tile(box.widened(margin))):
        return None
    return tile.chm, list(
        _trees_in(tile, box.widened(SLACK_M), seeds[box.widened(margin).holds(seeds)], survey)
    )


def tree_table(
    traits: list[dict[str, float]], flags: list[tuple[str, ...]], outlines: np.ndarray
) -> pd.DataFrame:
    """The trees' own traits, those that follow from their (N,) outlines, and their flags."""
    corners = shapely.get_coordinates(shapely.oriented_envelope(outlines)).reshape(-1, 5, 2)
    width, length = np.sort(np.linalg.norm(np.diff(corners[:, :3], axis=1), axis=2), axis=1).T
    xy, area = shapely.get_coordinates(shapely.centroid(outlines)), shapely.area(outlines)
    peers = np.quantile(area[KDTree(xy).query(xy, np.arange(1, min(PEERS, len(xy)) + 1))[1]], 0.75, axis=1)
    odd = (length > LONGEST_CROWN * width) | (area > LARGEST_CROWN * peers)
    table = pd.DataFrame(traits).assign(crown_length_m=length, crown_width_m=width)
    codes = (
        own + raised(implausible=strange and "cut_by_edge" not in own)
        for own, strange in zip(flags, odd, strict=True)
    )
    return table[[*TRAITS, *table.columns.drop(list(TRAITS))]].assign(flags=as_column(codes))


def _trees_in(tile: Tile, own: Box, seeds: np.ndarray, survey: SurveyCloud) -> Iterator[FoundTree]:
    crowns = segment_crowns(tile.chm, seeds, survey.crown_width)
    crown = crowns.labels[tile.chm.cells(tile.xyz)]
    order = np.argsort(crown, kind="stable")
    # A square this large holds a point nineteen times in twenty where the surface is closed.
    cover_cell, near = max(FINEST_COVER_M, np.sqrt(3 / survey.density)), own.widened(MARGIN_M / 2)
    for every in np.split(order, np.flatnonzero(np.diff(crown[order])) + 1):
        rows, number = every[~tile.repeated[every]], crown[every[0]]
        if number < 0 or len(rows) < FEWEST_POINTS or not near.holds(tile.xyz[rows[len(rows) // 2], None])[0]:
            continue
        xyz, heights, shape = tile.xyz[rows].astype(np.float64), np.sort(tile.heights[rows]), None
        with suppress(InputError):  # it is flat
            shape = crown_shape(xyz)
        if not shape or heights[-1] < SHORTEST_TREE_M or (area := shape.outline.area) < SMALLEST_CROWN_M2:
            continue
        if own.holds(middle := shapely.get_coordinates(shape.outline.centroid))[0]:
            cover = shape.cover(xyz, cover_cell) if cover_cell <= COARSEST_COVER_M else np.nan
            traits = {
                "height_m": float(heights[-1]),
                "crown_area_m2": area,
                "crown_volume_m3": shape.volume_m3,
                "cover": cover,
                "height_p95_m": float(heights[round(0.95 * (len(rows) - 1))]),
                "projected_area_m2": min(crowns.area_m2[number], area) if np.isnan(cover) else cover * area,
            }
            flags = raised(cut_by_edge=crowns.cut[number], crown_unsure=crowns.unsure[number])
            yield FoundTree(xyz, tile.colours[rows], tile.slots[every], shape, middle[0], traits, flags)
