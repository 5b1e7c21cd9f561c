"""Wheat: `python -m benchmarks.wheat stages` on a simulated trial, `images` from text, or `counts DIR` on real photos.

DIR holds the photos and `counts.csv`; for `masks DIR`, it has `images` and `masks`. Times are of the command line.
`speed DIR --plantcv-python PYTHON` times DIR's photos beside PlantCV, in processor time.
"""

import argparse
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image

from benchmarks import field
from plant3d import load_model
from plant3d.geometry.silhouette import outline_of
from plant3d.io.datasets.described_photos import read_photo_set
from plant3d.io.datasets.descriptions import EXAMPLE
from plant3d.io.images import Photo, read_image
from plant3d.metrics.generation import r_precision
from plant3d.pipelines import simulate
from plant3d.pipelines.wheat_photos.side_views import mask_traits, organs_on
from plant3d.predictors.plant_masks import bundled_masker
from plant3d.predictors.wheat_reconstruction import METHODS
from plant3d.simulation.wheat.dataset import write_wheat_dataset

run = partial(field.run, verb="wheat", table="photos.csv")


def stages(plants, seed, scratch):
    trial = simulate("wheat", scratch / "trial", plants=plants, seed=seed, field=True)
    flags = ["--manifest", trial / "sim_manifest.csv", "--sensors", trial / "sim_sensors.csv"]
    photos = run([trial / "photos"], scratch / "out", *flags).merge(
        pd.read_csv(flags[1]), on="image", suffixes=("_copied", "")
    )
    error = (photos["height_m"] / photos["true_height_m"] - 1).abs().median()
    print(f"{len(photos)} photos; median height error {error:.1%}")
    found = pd.read_csv(scratch / "out" / "stages.csv", parse_dates=["not_before", "not_after"])
    both = pd.read_csv(trial / "sim_stages.csv", parse_dates=["time"]).merge(
        found, "outer", ["plant", "zadoks"]
    )
    middle = both["not_after"] - (both["not_after"] - both["not_before"]).fillna(pd.Timedelta(0)) / 2
    near = (middle - both["time"]).abs() <= pd.Timedelta(days=2)
    print(
        f"Within 2 days: {near.mean():.1%} of {len(both)} dates, counting missed and spurious ones as wrong. By code:"
    )
    print(near.groupby(both["zadoks"]).mean().round(2).to_dict())
    model = load_model("bundled", "wheat_reconstruction")
    start = model.from_text(EXAMPLE) and time.perf_counter()
    for number in range(10):
        model.from_text(EXAMPLE, number)
    print(f"{(time.perf_counter() - start) / 10:.2f} s a generated plant")


@torch.inference_mode()
def images(plants, seed, scratch):
    """One judge for all: the bundled chain's DAMSM, which only that chain's generator was trained to please."""
    write_wheat_dataset(scratch, plants, seed + 1, studio=plants)  # seed 0 gives the training plants
    models = {name: load_model(source, "wheat_reconstruction") for name, source in METHODS.items()}
    photos, judge = read_photo_set(scratch), models["paper"]
    texts = [photo.description for photo in photos]
    sentences = judge.network.text(torch.tensor(np.stack([text.values() for text in texts]))).sentence
    sources = {"photos": (read_image(photo.image) for photo in photos)} | {
        name: (made.image for made in map(model.from_text, texts, range(plants)))
        for name, model in models.items()
    }
    for name, pictures in sources.items():
        vectors = judge.network.image(torch.stack([judge.prepare(Photo(pixels)) for pixels in pictures]))[1]
        print(
            f"R-precision, {name}: {r_precision(vectors.numpy(), sentences.numpy(), [t.text() for t in texts]):.1%}"
        )


def counts(folder, scratch):
    both = run([folder], scratch / "out").merge(
        pd.read_csv(folder / "counts.csv"), on="image", suffixes=("", "_true")
    )
    errors = both["leaf_count"] - both["leaf_count_true"]
    print(
        f"Leaf count of {len(both)} photos: mean error {errors.abs().mean():.2f}, bias {errors.mean():+.2f}"
    )


def masks(folder, scratch):
    photos, rows = run([folder / "images"], scratch / "out", "--mm-per-pixel", "1"), []
    for photo in photos.itertuples():
        ours, true = (
            read_image(home / "masks" / f"{Path(photo.image).stem}.png").any(axis=2)
            for home in (scratch / "out", folder)
        )
        height = (
            np.ptp(np.flatnonzero(outline_of(true).mask.any(axis=1))) + 1
        )  # some hold a speck of the cabin
        rows.append(((ours & true).sum() / (ours | true).sum(), abs(1000 * photo.height_m / height - 1)))
    photos[["iou", "error"]] = rows
    counted = pd.read_csv(folder / "counts.csv")["image"] if (folder / "counts.csv").exists() else []
    for name, own in {"All": photos, "With hand counts": photos[photos["image"].isin(counted)]}.items():
        print(
            f"{name}: {len(own)} photos, IoU {own['iou'].mean():.3f}, median height error {own['error'].median():.1%}",
            end=", ",
        )
        print(f"{(own['error'] < 0.08).sum()} within 8%, {own['flags'].notna().sum()} flagged")
    print("Stages:", photos["zadoks"].value_counts(dropna=False).to_dict())


def speed(folder, python, scratch):
    masker, detector = bundled_masker("cpu"), load_model("bundled", "wheat_detection", "cpu")

    def seconds(path):
        start = time.process_time()
        outline = outline_of(masker(pixels := read_image(path)))
        mask_traits(outline, pixels, 1.0)
        sized = time.process_time()
        organs_on(detector, pixels, outline.mask)
        return sized - start, time.process_time() - start

    for enlarged in (1, 2):
        paths = [scratch / f"{enlarged}_{path.stem}.jpg" for path in sorted(folder.iterdir())]
        for source, path in zip(sorted(folder.iterdir()), paths, strict=True):
            with Image.open(source) as photo:
                photo.resize(size := (enlarged * photo.width, enlarged * photo.height)).save(path, quality=95)
        ours = np.median([seconds(path) for path in paths[:1] + paths][1:], axis=0)
        theirs = subprocess.check_output(
            [python, Path(__file__).with_name("plantcv_peer.py"), *paths]
        ).split()
        for work, own, peer in zip(["sizes", "with leaves"], ours, map(float, theirs[-2:]), strict=True):
            print(
                f"{np.prod(size) / 1e6:.1f} megapixels, {work}: {own:.3f} s, PlantCV {peer:.3f} s, {peer / own:.1f}×"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["stages", "images", "counts", "masks", "speed"])
    parser.add_argument("--plantcv-python")
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--plants", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.check == "speed":
            speed(options.folder, options.plantcv_python, Path(name))
        elif options.folder:
            {"counts": counts, "masks": masks}[options.check](options.folder, Path(name))
        else:
            {"stages": stages, "images": images}[options.check](options.plants, options.seed, Path(name))


if __name__ == "__main__":
    main()
