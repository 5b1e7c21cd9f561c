"""`plant3d reconstruct`: a measured plant in 3D from a turntable's photos or masks."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plant3d.errors import InputError
from plant3d.geometry.silhouette import Outline, cut_sides, outline_of
from plant3d.io import staged_results, write
from plant3d.io.images import Photo, read_image
from plant3d.io.outputs import file_stems
from plant3d.io.paths import Paths, find_images
from plant3d.io.tables.writing import write_table
from plant3d.pipelines.batches import each_file, model_workers
from plant3d.pipelines.file_names import PLANTS, REPORT
from plant3d.pipelines.trials.comparisons import Results
from plant3d.pipelines.trials.flags import flags_line
from plant3d.pipelines.wheat_photos.catalogue import catalogue, copied_columns
from plant3d.pipelines.wheat_photos.photos import CLOUDS, MASKS
from plant3d.pipelines.wheat_photos.side_views import write_mask
from plant3d.pipelines.wheat_photos.turntables import Visit, carve_visit, plant_row, visits
from plant3d.predictors.plant_masks import bundled_masker
from plant3d.report.wheat_page import Shown, shown, write_wheat_page
from plant3d.workers import share_out

TWO_LEVELS = 0.97  # of a mask's pixels; JPEG and smoothing blur the rest


@dataclass
class ReconstructionResults(Results):
    """`plants.csv` as written."""

    plants: pd.DataFrame = field(default_factory=pd.DataFrame)


def reconstruct(
    images: Paths,
    out: str | Path,
    *,
    manifest: str | Path | None = None,
    mm_per_pixel: float | None = None,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> ReconstructionResults:
    """Write `clouds/`, `plants.csv`, `report.html`, and the `masks/` of photos. A plant that fails stops no other.

    Args:
        images: Side views from one fixed camera, as photos or masks, or folders of them: a folder a plant.
        manifest: Each `image`'s `plant` and `angle_deg`, and perhaps `mm_per_pixel` and `time`. Without angles, here or
            as their names, a plant's images are taken to go once round, evenly, in the order of their names.
        mm_per_pixel: At the turntable's axis. Without it no length is given in metres, and each cloud is 1 tall.
    """
    out = Path(out)
    found = find_images(images, out)
    table, _ = catalogue(found, Path(manifest) if manifest else None, mm_per_pixel, turntable=True)
    paths = dict(zip(table.index, found.values(), strict=True))
    stems = dict(zip(found.values(), file_stems(name.rpartition(".")[0] for name in found), strict=True))
    planned, results, rows, pictures = list(visits(table)), ReconstructionResults(), [], []

    def outline(path: Path) -> Outline:
        if (mask := _as_mask(pixels := read_image(path))) is not None:
            return Outline(mask, int(mask.any()), cut_sides(mask))
        write_mask(
            (masked := outline_of(bundled_masker(device)(pixels))).mask, folder / MASKS / f"{stems[path]}.png"
        )
        return masked

    def carve(visit: Visit) -> tuple[dict[str, Any] | None, Shown | None, list[str]]:
        """Its row and picture, if it could be carved, and what failed."""
        failures: list[str] = []
        try:
            photos = _with_angles(visit.photos)
            outlines, failures = each_file(outline, [paths[row] for row in photos.index], None, 0.2)
            photos = photos[[paths[row] in outlines for row in photos.index]]
            if not outlines:
                return None, None, failures
            carved = carve_visit(photos, list(outlines.values()))
        except InputError as error:
            return None, None, [*failures, str(error)]
        write(carved.cloud, folder / CLOUDS / f"{visit.stem}.laz")
        first, masked = next(iter(outlines.items()))
        picture = shown(Photo(read_image(first)), None, carved.cloud, len(planned), masked.mask)
        return plant_row(visit, carved, copied_columns(table)), picture, failures

    names = [PLANTS, REPORT, *(f"{CLOUDS}/{visit.stem}.laz" for visit in planned)]
    with (
        staged_results(out, names, overwrite, [*found.values(), manifest]) as folder,
        model_workers(jobs, scheduler, folder, device),
    ):
        for row, picture, failures in share_out(carve, zip(planned), len(planned), "Carving", 5):
            results.failures += failures
            if row and picture:
                rows.append(row)
                pictures.append(picture)
        if rows:
            results.plants, results.report = pd.DataFrame(rows), out / REPORT
            results.summary = _summary(results.plants, table)
            write_table(results.plants, folder / PLANTS)
            notes = [*results.summary, *(f"Not carved: {failure}" for failure in results.failures)]
            write_wheat_page(folder / REPORT, "Carved plants", notes, results.plants, pictures)
    return results


def _as_mask(pixels: np.ndarray) -> np.ndarray | None:
    """The rarer of an image's two levels of grey, if that is all it has."""
    grey, sample = pixels[..., 1], pixels[::3, ::3]
    darkest, brightest = int(grey.min()), int(grey.max())
    at_an_end = np.minimum(sample - darkest, brightest - sample.astype(int)) <= (brightest - darkest) / 16
    if np.ptp(sample, axis=2).any() or at_an_end.mean() < TWO_LEVELS:
        return None
    bright = grey > (darkest + brightest) / 2
    return bright if bright.mean() < 0.5 else ~bright


def _with_angles(photos: pd.DataFrame) -> pd.DataFrame:
    if photos["angle_deg"].notna().all():
        return photos
    if photos["angle_deg"].notna().any():
        raise InputError(
            f"{photos['image'][photos['angle_deg'].isna()].iloc[0]} has no angle. Give it an angle_deg."
        )
    natural = photos["image"].map(lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    return photos.assign(angle_deg=(natural.rank(method="first") - 1) * 360 / len(photos))


def _summary(plants: pd.DataFrame, images: pd.DataFrame) -> list[str]:
    remarks = {
        f"Carved {len(plants)} plant{'s' * (len(plants) != 1)} from {plants['views'].sum()} views.": True,
        "Images without angles were taken to go once round, evenly, in the order of their names.": images[
            "angle_deg"
        ]
        .isna()
        .any(),
        "Without --mm-per-pixel there are no sizes, and each cloud is 1 tall.": images["mm_per_pixel"]
        .isna()
        .any(),
    }
    return [remark for remark, applies in remarks.items() if applies] + flags_line(plants["flags"], "plants")
