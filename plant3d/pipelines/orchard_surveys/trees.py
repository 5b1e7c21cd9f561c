"""Every tree of a survey, found and measured tile by tile."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from tqdm import tqdm

from plant3d.geometry.orchard.crown_segmentation import CanopyHeightModel, is_tree, segment_crowns
from plant3d.geometry.orchard.crown_traits import FEWEST_POINTS, CrownShape, crown_shape
from plant3d.geometry.tiles import Box
from plant3d.pipelines.orchard_surveys.cloud import SurveyCloud, Tile

TRAITS = ("height_m", "crown_area_m2", "crown_volume_m3", "cover")
FINEST_COVER_M, COARSEST_COVER_M = 0.05, 0.2  # larger squares hide the gaps, and every crown looks closed


class FoundTree(NamedTuple):
    """A tree's points (N, 3) and crown in local coordinates, its colours (N, 3), and its `TRAITS`."""

    xyz: np.ndarray
    colours: np.ndarray
    shape: CrownShape
    traits: dict[str, float]

    @property
    def middle(self) -> np.ndarray:
        return np.array(self.shape.outline.centroid.coords[0])


def find_trees(survey: SurveyCloud) -> Iterator[FoundTree]:
    """Each tree once. Neighbouring tiles may place a tree a little apart, so both look, and the first keeps it."""
    at_edges, slack = np.empty((0, 2)), 0.6 * survey.radius
    for box in tqdm(survey.boxes, desc="Measuring", unit=" tiles", disable=None, leave=False):
        earlier = at_edges[box.widened(2 * slack).holds(at_edges)]
        tile = survey.tile(box.widened(4 * survey.radius + 3))
        for tree in _trees_in(tile, box.widened(slack), survey) if tile else ():
            if not (len(earlier) and np.hypot(*(earlier - tree.middle).T).min() < slack):
                if not box.widened(-2 * slack).holds(tree.middle[None])[0]:
                    at_edges = np.vstack([at_edges, tree.middle])
                yield tree


def _trees_in(tile: Tile, own: Box, survey: SurveyCloud) -> Iterator[FoundTree]:
    chm = CanopyHeightModel.over(tile.foliage, survey.spacing, survey.radius)
    crown = segment_crowns(chm, survey.radius)[chm.cells(tile.xyz)]
    order = np.argsort(crown, kind="stable")
    # A square this large holds a point nineteen times in twenty where the surface is closed.
    cover_cell = max(FINEST_COVER_M, np.sqrt(3 / survey.density))
    for rows in np.split(order, np.flatnonzero(np.diff(crown[order])) + 1):
        xyz, height = tile.xyz[rows].astype(np.float64), float(tile.heights[rows].max())
        near = own.widened(survey.radius).holds(xyz.mean(axis=0)[None])[0]
        if near and len(rows) >= FEWEST_POINTS and is_tree(xyz, height):
            shape = crown_shape(xyz)
            if own.holds(shapely.get_coordinates(shape.outline.centroid))[0]:
                cover = shape.cover(xyz, cover_cell) if cover_cell <= COARSEST_COVER_M else np.nan
                values = height, shape.outline.area, shape.volume_m3, cover
                yield FoundTree(xyz, tile.colours[rows], shape, dict(zip(TRAITS, values, strict=True)))
