"""The report of wheat photos, of carved plants, or of a generated one."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from plant3d.cloud import Cloud
from plant3d.io.images import Raster
from plant3d.report.boxes import draw_boxes
from plant3d.report.charts import growth_tab
from plant3d.report.pages import Tab, picture_data, write_report
from plant3d.report.previews import Preview, cloud_data, points_each, preview

if TYPE_CHECKING:
    from plant3d.predictors.detection import Detections

ALL_PIXELS = 90e6  # about 10 MB
TRAITS = (
    "leaf_count",
    "unfolded_leaves",
    "height_m",
    "width_m",
    "projected_area_m2",
    "volume_m3",
    "greenness",
    "zadoks",
)
PHOTO_KEY = "What is not masked as plant is faded. "
BOX_KEY = "Boxes are model-labelled. Pink: unfolded leaf. Blue: folded leaf. Orange: ear. "
VIEW_KEY = (
    "A coloured plant in 3D is a model's guess, and a grey one was carved. Drag to turn, with Shift to move."
)


class Shown(NamedTuple):
    """A picture's address, and the cloud beside it."""

    picture: str
    cloud: Preview | None


def shown(
    image: Raster, found: "Detections | None", cloud: Cloud | None, among: int, mask: np.ndarray | None = None
) -> Shown:
    """What the report keeps of one photo: less, the more photos it is `among`. What is not in the `mask` is faded."""
    side = int(np.clip(np.sqrt(ALL_PIXELS / among), 96, 1100))
    pixels = image.read(shrink=(shrink := max(1, max(image.size) // side)))
    if mask is not None and mask.any():
        kept = Image.fromarray(mask * np.uint8(255)).reduce(shrink)
        pixels = np.asarray(
            Image.composite(Image.fromarray(pixels), Image.fromarray(pixels // 3 + 165), kept)
        )
    picture = draw_boxes(pixels, image.size, found.boxes, found.classes) if found else Image.fromarray(pixels)
    picture.thumbnail((side, side))
    return Shown(picture_data(np.asarray(picture)), None if cloud is None else small_copy(cloud, among))


def small_copy(cloud: Cloud, among: int) -> Preview:
    """Of a plant whose foot is the origin."""
    view = preview(
        cloud.xyz, cloud.attributes.get("organ", np.zeros(len(cloud), int)), cloud.synthetic, soil=0
    )
    return view._replace(points=view.points[: points_each(among)].copy())


def write_wheat_page(
    path: Path,
    heading: str,
    notes: Sequence[str],
    rows: pd.DataFrame,
    pictures: Sequence[Shown],
    tabs: Sequence[Tab] = (),
) -> None:
    """Growth curves are drawn if `rows` has a `time`."""
    growth = []
    if "time" in rows:
        by_sowing = "days_after_sowing" in rows and rows["days_after_sowing"].notna().equals(
            rows["time"].notna()
        )
        when, label = (
            (rows["days_after_sowing"], "Days after sowing") if by_sowing else (rows["time"], "Date")
        )
        growth = growth_tab(rows, when, label, TRAITS)
    clouds = [
        p.cloud and p.cloud._replace(in_metres=known)
        for p, known in zip(pictures, rows["height_m"].notna(), strict=True)
    ]
    key = PHOTO_KEY * ("flags" in rows) + BOX_KEY * ("image" in rows) + VIEW_KEY
    panels = {"clouds": cloud_data(clouds), "pictures": [p.picture for p in pictures], "viewKey": key}
    write_report(path, heading, notes, rows, ["plant", "image", "time"], [*growth, *tabs], **panels)
