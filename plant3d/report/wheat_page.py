"""The report of wheat photos, or of a generated plant."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from plant3d.cloud import Cloud
from plant3d.io.images import Raster
from plant3d.report.boxes import draw_boxes
from plant3d.report.colours import LEAVES, TRUTH
from plant3d.report.pages import picture_data, table_data, write_report
from plant3d.report.trait_page import preview

ALL_PIXELS, ALL_POINTS = 60e6, 1e6  # about 10 MB and 7 MB
TRAITS = ("leaf_count", "unfolded_leaves", "height_m", "zadoks")


class Shown(NamedTuple):
    """A picture's address, and the encoded points and the side of the cloud beside it."""

    picture: str
    points: str
    side: float


def shown(image: Raster, boxes: np.ndarray, classes: np.ndarray, cloud: Cloud | None, among: int) -> Shown:
    """What the report keeps of one photo: less, the more photos it is `among`."""
    side = int(np.clip(np.sqrt(ALL_PIXELS / among), 96, 720))
    picture = draw_boxes(image.read(shrink=max(1, max(image.size) // side)), image.size, boxes, classes)
    picture.thumbnail((side, side))
    if cloud is None:
        return Shown(picture_data(np.asarray(picture)), "", 1)
    view = preview(cloud.xyz, cloud.attributes.get("organ", np.zeros(len(cloud), int)), cloud.synthetic)
    points = base64.b64encode(view.points[: max(200, int(ALL_POINTS / among))].tobytes()).decode()
    return Shown(picture_data(np.asarray(picture)), points, round(view.side_m, 3))


def write_wheat_page(
    path: Path,
    heading: str,
    notes: Sequence[str],
    photos: pd.DataFrame,
    stages: pd.DataFrame | None,
    pictures: Sequence[Shown],
) -> None:
    """Growth curves are drawn if `photos` has a `time`."""
    days = []
    if "time" in photos:
        by_sowing = photos["days_after_sowing"].notna().equals(photos["time"].notna())
        since_first = (photos["time"] - photos["time"].min()) / pd.Timedelta(days=1)
        days = ["Days after sowing" if by_sowing else "Days after the first photo"]
        photos = photos.assign(day=photos["days_after_sowing"] if by_sowing else since_first)
    data = {
        "title": heading,
        "notes": notes,
        "days": days,
        "traits": [name for name in TRAITS if name in photos and photos[name].notna().any()],
        "photos": table_data(photos),
        "stages": table_data(stages),
        "pictures": pictures,
        "colours": {"stem": TRUTH, "leaves": LEAVES},
    }
    write_report(path, "wheat", data, viewer=True)
