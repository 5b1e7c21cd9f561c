"""The orthophoto's pixels for a place in the cloud."""

from pathlib import Path

import numpy as np

from plant3d.errors import InputError, naming
from plant3d.io.crs import parse_crs
from plant3d.io.images import BLANK, MapImage, shrink_to
from plant3d.pipelines.orchard_surveys.cloud import SurveyCloud

LONGEST_CROP = 1024


class Orthophoto:
    """Positions are (N, 2) in the survey's local coordinates."""

    def __init__(self, image: MapImage, path: Path, survey: SurveyCloud) -> None:
        if image.placement is None:
            raise InputError(
                f"{path} has no place on a map. Export a GeoTIFF, or keep its world file beside it."
            )
        self.image, self.path, self.survey = image, path, survey
        systems = parse_crs(survey.sample.crs), parse_crs(image.crs)
        self._reprojects = all(systems) and systems[0] != systems[1]
        places = self.pixels(survey.area.xy[:: len(survey.area.xy) // 2000 + 1])
        if not ((places >= 0) & (places <= image.size)).all(axis=1).any():
            raise InputError(
                f"{path} does not overlap the cloud. Give the same survey's orthophoto, in its CRS."
            )

    def pixels(self, local: np.ndarray) -> np.ndarray:
        """(N, 2) columns and rows."""
        frame = self.survey.frame
        with naming(self.path):
            xy = frame.to_crs(local, str(self.image.crs)) if self._reprojects else frame.to_map(local)[:, :2]
        return self.image.to_pixels(xy)

    def view(self, local: np.ndarray, longest: int = LONGEST_CROP) -> tuple[np.ndarray, np.ndarray] | None:
        """The pixels around the positions, and the (4,) box that they fill in the image; None if all are blank."""
        box = self._box(self.pixels(local))
        left, top, right, bottom = box.astype(int).tolist()
        if right == left or bottom == top:
            return None
        pixels = self.image.read((left, top, right, bottom), shrink_to((right - left, bottom - top), longest))
        return None if (pixels == BLANK).all() else (pixels, box)

    def indices(self, local: np.ndarray) -> dict[str, float]:
        """The mean of each vegetation index that the bands allow, over the pixels in which the positions lie."""
        if not self.image.indices:
            return {}
        places = self.pixels(local[:: len(local) // 4000 + 1])
        left, top, right, bottom = self._box(places).astype(int).tolist()
        places = places[((places >= [left, top]) & (places < [right, bottom])).all(axis=1)]
        means = dict.fromkeys(self.image.indices, np.nan)
        shrink = shrink_to((right - left, bottom - top, 1), LONGEST_CROP)
        column, row = np.unique(((places - [left, top]) // shrink).astype(int), axis=0).T
        for name in means if len(places) else ():
            values = self.image.index(name, (left, top, right, bottom), shrink)[row, column]
            means[name] = float(np.nanmean(values)) if np.isfinite(values).any() else np.nan
        return means

    def _box(self, places: np.ndarray) -> np.ndarray:
        box = np.append(np.floor(places.min(axis=0)), np.ceil(places.max(axis=0)))
        return box.clip(0, np.tile(self.image.size, 2))
