"""`plant3d detect`: boxes around the crowns or leaves in images."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from PIL import Image

from plant3d.errors import InputError, naming
from plant3d.io import staged_results
from plant3d.io.bands import Bands
from plant3d.io.crs import reproject
from plant3d.io.datasets.box_labels import EDGES
from plant3d.io.images import MapImage, Raster, open_image, shrink_to
from plant3d.io.layers import write_layer
from plant3d.io.outputs import file_stems
from plant3d.io.paths import Checkpoint, Paths, find_images
from plant3d.io.tables.writing import write_table
from plant3d.pipelines.batches import each_file, model_workers
from plant3d.predictors.checkpoints import own_or_bundled
from plant3d.predictors.detection import Detections, Detector
from plant3d.report.boxes import draw_boxes

TASKS = {"crowns": "citrus_detection", "leaves": "wheat_detection"}
BOXES, LAYER, OVERLAYS, CROPS = "boxes.csv", "boxes.gpkg", "overlays", "crops"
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
    checkpoints: Sequence[Checkpoint] = (),
    threshold: float | None = None,
    crops: bool = False,
    bands: Bands = None,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> DetectionResults:
    """Write `boxes.csv`, each image with its boxes to `overlays/`, and georeferenced boxes to `boxes.gpkg`.

    Args:
        what: `crowns` or `leaves`.
        threshold: The lowest score to report, in place of the model's own.
        crops: Also write what each box holds to `crops/`.
        bands: What a TIFF's bands are, in order, if it does not say: `blue,green,red,nir`.
    """
    if what not in TASKS:
        raise InputError(f"Detect {' or '.join(TASKS)}, not {what!r}.")
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"--threshold must be between 0 and 1, not {threshold}.")
    out = Path(out)
    names = {path: name for name, path in find_images(inputs, out).items()}
    stems = dict(zip(names, file_stems(name.rpartition(".")[0] for name in names.values()), strict=True))
    detector: Detector = own_or_bundled(checkpoints, {TASKS[what]: "bundled"}, device)[0]

    def one(path: Path) -> tuple[pd.DataFrame, tuple[np.ndarray, str | None] | None]:
        with open_image(path, bands) as image:
            with naming(path):
                found = detector(image, threshold)
            _save_pictures(image, found, folder, stems[path], crops)
            return _table(names[path], found, detector.classes, image), _on_map(found, image)

    written = [BOXES, *(f"{OVERLAYS}/{stem}.jpg" for stem in stems.values())]
    with (
        staged_results(out, written, overwrite, [*names, *checkpoints]) as folder,
        model_workers(jobs, scheduler, folder, device),
    ):
        done, failures = each_file(one, list(names), "Detecting", 0.3)
        tables = [table for table, _ in done.values()]
        boxes = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
        if tables:
            write_table(boxes, folder / BOXES, exact=[*EDGES, "x", "y"])
        if mapped := [(table, *placed) for table, placed in done.values() if placed]:
            _write_layer(mapped, folder / LAYER)
    return DetectionResults(boxes, len(tables), failures)


def _table(name: str, found: Detections, classes: Sequence[str], image: Raster) -> pd.DataFrame:
    table = pd.DataFrame(found.boxes.round(1), columns=EDGES)
    table.insert(0, "image", name)
    table = table.assign(label=np.take(classes, found.classes), score=found.scores.round(3))
    if isinstance(image, MapImage) and image.placement is not None:
        table[["x", "y"]] = image.to_map((found.boxes[:, :2] + found.boxes[:, 2:]) / 2).round(8)
    return table


def _on_map(found: Detections, image: Raster) -> tuple[np.ndarray, str | None] | None:
    """The boxes as (N,) polygons in map coordinates, and their CRS."""
    if not isinstance(image, MapImage) or image.placement is None:
        return None
    return shapely.transform(shapely.box(*found.boxes.T), image.to_map), image.crs


def _write_layer(mapped: Sequence[tuple[pd.DataFrame, np.ndarray, str | None]], path: Path) -> None:
    """All images' boxes, in the CRS of the first that has one."""
    crs = next((own for *_, own in mapped if own), None)
    polygons = [
        shapely.transform(boxes, partial(reproject, source=own, target=crs))
        if own and crs and own != crs
        else boxes
        for _, boxes, own in mapped
    ]
    table = pd.concat([table[["image", "label", "score"]] for table, *_ in mapped])
    write_layer(np.concatenate(polygons), table, crs, path)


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
