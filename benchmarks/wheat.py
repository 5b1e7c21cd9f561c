"""Wheat: `python -m benchmarks.wheat stages` on a simulated trial, `images` from text, or `counts DIR` on real photos.

DIR holds the photos and `counts.csv`. Times are of the command line.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks import field
from plant3d import load_model
from plant3d.io.datasets.described_photos import read_photo_set
from plant3d.io.datasets.descriptions import EXAMPLE
from plant3d.io.images import Photo, read_image
from plant3d.metrics.generation import r_precision
from plant3d.pipelines import simulate
from plant3d.predictors.wheat_reconstruction import METHODS
from plant3d.simulation.wheat.dataset import write_wheat_dataset

run = partial(field.run, verb="wheat", table="photos.csv")


def stages(plants, seed, scratch):
    trial = simulate("wheat", scratch / "trial", plants=plants, seed=seed, field=True)
    flags = ["--manifest", trial / "sim_manifest.csv", "--sensors", trial / "sim_sensors.csv"]
    photos = run([trial / "photos"], scratch / "out", *flags).merge(pd.read_csv(flags[1]), on="image")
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["stages", "images", "counts"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--plants", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.check == "counts":
            counts(options.folder, Path(name))
        else:
            {"stages": stages, "images": images}[options.check](options.plants, options.seed, Path(name))


if __name__ == "__main__":
    main()
