"""`plant3d detect`: boxes around the crowns or leaves in images."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from tqdm import tqdm

from plant3d.errors import InputError, naming
from plant3d.io import staged_results
from plant3d.io.box_labels import EDGES
from plant3d.io.images import MapImage, Raster, open_image, shrink_to
from plant3d.io.outputs import file_stems, protect
from plant3d.io.paths import Paths, find_images
from plant3d.io.tables import write_table
from plant3d.pipelines.batches import plant_pool
from plant3d.predictors.checkpoints import own_or_bundled
from plant3d.predictors.detection import Detections, Detector
from plant3d.report.boxes import draw_boxes

TASKS = {"crowns": "citrus_detection", "leaves": "wheat_detection"}
BOXES, OVERLAYS, CROPS = "boxes.csv", "overlays", "crops"
OVERLAY_PIXELS = 4000


@dataclass
class DetectionResults:
    """`boxes.csv` as written, the number of images that it covers, and a message for each that failed."""

    boxes: pd.DataFrame
    images: int
    failures: list[str] = field(default_factory=list)


def detect(
    what: str,
    inputs: Paths,
    out: str | Path,
    *,
    checkpoints: Sequence[str | Path] = (),
    threshold: float | None = None,
    crops: bool = False,
    device: str = "auto",
    overwrite: bool = False,
) -> DetectionResults:
    """Write `boxes.csv`, and each image with its boxes to `overlays/`.

    Args:
        what: `crowns` or `leaves`.
        threshold: The lowest score to report, in place of the model's own.
        crops: Also write what each box holds to `crops/`.
    """
    if what not in TASKS:
        raise InputError(f"Detect {' or '.join(TASKS)}, not {what!r}.")
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"--threshold must be between 0 and 1, not {threshold}.")
    out, images = Path(out), find_images(inputs)
    names = [BOXES, OVERLAYS, *[CROPS] * crops]
    protect(list(images.values()), [out / name for name in names])
    detector: Detector = own_or_bundled(checkpoints, {TASKS[what]: "bundled"}, device)[0]

    def one(name: str, stem: str) -> pd.DataFrame | str:
        try:
            with open_image(images[name]) as image:
                with naming(images[name]):
                    found = detector(image, threshold)
                _save_pictures(image, found, folder, stem, crops)
                return _table(name, found, detector.classes, image)
        except InputError as error:
            return str(error)

    with staged_results(out, names, overwrite) as folder, plant_pool(len(images)) as pool:
        done = pool.map(one, images, file_stems(name.rpartition(".")[0] for name in images))
        outcomes = list(tqdm(done, "Detecting", len(images), disable=None, leave=False))
        tables = [outcome for outcome in outcomes if not isinstance(outcome, str)]
        boxes = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
        if tables:
            write_table(boxes, folder / BOXES, exact=[*EDGES, "x", "y"])
    return DetectionResults(boxes, len(tables), [outcome for outcome in outcomes if isinstance(outcome, str)])


def _table(name: str, found: Detections, classes: Sequence[str], image: Raster) -> pd.DataFrame:
    table = pd.DataFrame(found.boxes.round(1), columns=EDGES)
    table.insert(0, "image", name)
    table = table.assign(label=np.take(classes, found.classes), score=found.scores.round(3))
    if isinstance(image, MapImage) and image.placement is not None:
        table[["x", "y"]] = image.to_map((found.boxes[:, :2] + found.boxes[:, 2:]) / 2).round(8)
    return table


def _save_pictures(image: Raster, found: Detections, folder: Path, stem: str, crops: bool) -> None:
    pixels = image.read(shrink=shrink_to(image.size, OVERLAY_PIXELS))
    (folder / OVERLAYS).mkdir(exist_ok=True)
    draw_boxes(pixels, image.size, found.boxes, found.classes).save(
        folder / OVERLAYS / f"{stem}.jpg", quality=88
    )
    if crops:
        (folder / CROPS / stem).mkdir(parents=True)
        boxes = np.hstack([np.floor(found.boxes[:, :2]), np.ceil(found.boxes[:, 2:])]).astype(int)
        for row in np.argsort(boxes[:, 1]):  # from the top down, as an untiled file is stored
            Image.fromarray(image.read(tuple(boxes[row].tolist()))).save(
                folder / CROPS / stem / f"{row + 1}.png"
            )
