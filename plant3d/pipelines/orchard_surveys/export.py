"""Each tree's crop and cloud, in the layout that `citrus_lai` trains on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from plant3d.geometry.sampling import voxel_downsample
from plant3d.io.colour import colour_attributes
from plant3d.io.datasets.trees import TABLE, write_tree
from plant3d.io.outputs import file_stems
from plant3d.io.tables.writing import write_table
from plant3d.pipelines.orchard_surveys.cloud import SurveyCloud
from plant3d.pipelines.orchard_surveys.ortho import Orthophoto
from plant3d.pipelines.orchard_surveys.trees import FoundTree


def crown_image(tree: FoundTree, survey: SurveyCloud, ortho: Orthophoto | None) -> np.ndarray | None:
    """The crown's box in the orthophoto, if it is in it; without an orthophoto, its points seen from above."""
    if ortho is None:
        return _top_view(tree.xyz, tree.colours, 1.2 * survey.spacing)
    view = ortho.view(np.array(tree.shape.outline.exterior.coords))
    return view[0] if view else None


class TreeExport:
    """Trees wait on disk, since they are named only once all are found."""

    def __init__(self, survey: SurveyCloud, ortho: Orthophoto | None, scratch: Path) -> None:
        self.survey, self.ortho, self.scratch = survey, ortho, scratch

    def keep(self, number: int, tree: FoundTree) -> None:
        if (image := crown_image(tree, self.survey, self.ortho)) is not None:
            np.savez(self.scratch / f"{number}.npz", xyz=tree.xyz, colours=tree.colours, image=image)

    def write(self, numbers: np.ndarray, trees: pd.DataFrame, folder: Path) -> int:
        """Write the trees that were kept under these numbers, and return how many had an image.

        Only a field reading is ever given as a tree's `lai`: a model must not learn from estimates.
        """
        survey, rows = self.survey, []
        readings = trees.get("field_lai", [np.nan] * len(trees))
        for number, name, stem, lai in zip(
            numbers, trees["tree"], file_stems(trees["tree"]), readings, strict=True
        ):
            if not (path := self.scratch / f"{number}.npz").exists():
                continue
            with np.load(path) as kept:
                attributes = colour_attributes(kept["colours"]) if survey.coloured else {}
                cloud = replace(survey.sample, xyz=survey.frame.to_file(kept["xyz"]), attributes=attributes)
                files = write_tree(folder, stem, cloud, kept["image"])
            path.unlink()
            rows.append(files | {"tree": name, "lai": lai})
        table = pd.DataFrame(rows).assign(
            ground_points_per_m2=survey.density,
            image_from="ortho" if self.ortho else "cloud",
            source="simulated" if survey.simulated else "",
        )
        write_table(table, folder / TABLE)
        return len(rows)


def _top_view(points: np.ndarray, colours: np.ndarray, pixel: float) -> np.ndarray:
    """(rows, columns, 3) the highest point's colour in each pixel, with north up; black where there is none."""
    order = np.argsort(-points[:, 2])
    places = (points[order, :2] - [points[:, 0].min(), points[:, 1].max()]) * [1, -1]
    seen = voxel_downsample(places, pixel)
    column, row = np.floor(places[seen] / pixel).astype(int).T
    image = np.zeros((row.max() + 1, column.max() + 1, 3), np.uint8)
    image[row, column] = colours[order[seen]]
    return image
