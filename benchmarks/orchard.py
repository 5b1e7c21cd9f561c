"""`plant3d orchard`: `python -m benchmarks.orchard survey DIR`, `forests DIR`, `touching`, `estimators` or `scale`.

`survey` reads cloud.laz, ortho.tif, field_lai.csv and truth.csv; with --export it keeps the trees, with the readings
to train on and the rest to test. `forests` reads four_trees.ply, MixedConifer.laz and Topography.laz. The others
are simulated. Times are of the command line.
"""

import argparse
import shutil
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio

import plant3d
from benchmarks import field
from plant3d.geometry.orchard.dtm import estimate_dtm
from plant3d.io.clouds.las import write_chunks
from plant3d.io.colour import colour_attributes
from plant3d.io.crs import parse_crs
from plant3d.metrics.regression import lai_scores
from plant3d.pipelines import orchard
from plant3d.pipelines.orchard_surveys.estimator import Estimator
from plant3d.predictors.lai import LaiPredictor, TreeScan
from plant3d.simulation.orchard.dataset import CRS, ORIGIN
from plant3d.simulation.orchard.survey import Flight, survey_orchard

WITHIN_M = 0.75
run = partial(field.run, verb="orchard", table="trees.csv")


def compare(trees, truth):
    found, true = field.match(trees, truth, WITHIN_M)
    print(f"Height error {(found['height_m'] - true['height_m']).abs().mean():.3f} m", end=", ")
    print(f"crown area error {(found['crown_area_m2'] / true['crown_area_m2'] - 1).abs().mean():.1%}")
    if "lai" in found:
        new = found["field_lai"].isna() if "field_lai" in found else found["lai"].notna()
        scores = lai_scores(found["lai"][new].to_numpy(), true["lai"][new].to_numpy())
        inside = true["lai"].between(found["lai_low"], found["lai_high"])[new].mean()
        print(
            f"LAI of {new.sum()} unvisited trees: R² {scores['r2']:.3f}, MAE {scores['mae']:.3f}, {inside:.0%} inside"
        )
    return found, true


def survey(folder, scratch, export):
    cloud, truth = folder / "cloud.laz", pd.read_csv(folder / "truth.csv")
    flags = ["--ortho", folder / "ortho.tif", "--field-lai", folder / "field_lai.csv"]
    found, true = compare(run([cloud], scratch / "all", *flags), truth)
    print("A calibration made on half the points, applied to them all:")
    whole = plant3d.read(cloud)
    plant3d.write(whole.select(np.random.default_rng(0).random(len(whole)) < 0.5), scratch / "half.laz")
    orchard(scratch / "half.laz", scratch / "half", field_lai=flags[3])
    again = orchard(cloud, scratch / "again", checkpoints=[scratch / "half" / "calibration.ckpt"]).trees
    compare(again.assign(field_lai=pd.read_csv(scratch / "all" / "trees.csv")["field_lai"]), truth)
    if export:
        orchard(cloud, scratch / "kept", ortho=flags[1], field_lai=flags[3], export_trees=True)
        table = pd.read_csv(shutil.copytree(scratch / "kept" / "trees", export) / "trees.csv").iloc[
            found["index"]
        ]
        unread = table["lai"].isna().to_numpy()
        table["lai"], table["split"] = (
            np.where(unread, true["lai"], table["lai"]),
            np.where(unread, "test", "train"),
        )
        table.assign(source="simulated").to_csv(export / "trees.csv", index=False)


def forests(folder, scratch):
    print(len(orchard(folder / "four_trees.ply", scratch / "four").trees), "trees in four_trees.ply")
    cloud = plant3d.read(folder / "MixedConifer.laz")
    points = (
        pd.DataFrame(cloud.xyz, columns=[*"xyz"])
        .assign(tree=cloud.attributes["treeID"])
        .query("tree < 1e300")
    )
    theirs = points.groupby("tree")[["x", "y"]].mean()
    field.match(orchard(folder / "MixedConifer.laz", scratch / "conifers").trees, theirs, 2.0)
    cloud = plant3d.read(folder / "Topography.laz")
    xyz = cloud.xyz - cloud.xyz.min(axis=0)
    errors = np.abs(xyz[:, 2] - estimate_dtm(xyz, np.sqrt(np.ptp(xyz, axis=0)[:2].prod() / len(xyz))).at(xyz))
    median, high = np.quantile(errors[cloud.attributes["classification"] == 2], [0.5, 0.95])
    print(
        f"Topography's ground points lie {median:.2f} m from our ground (median), and 95% within {high:.2f} m"
    )


def touching(scratch):
    for spacing in (1.3, 1.0, 0.85, 0.7):
        trees, truths = [], []
        for seed in range(4):
            grown, path = (
                survey_orchard(np.random.default_rng([77, seed]), 40, spacing, 0.2),
                scratch / f"{spacing}_{seed}.laz",
            )
            plant3d.write(plant3d.Cloud(grown.xyz + np.array([200 * seed, 0, 0])), path)
            trees.append(orchard(path, path.with_suffix("")).trees)
            truths.append(grown.trees.assign(x=grown.trees["x"] + 200 * seed))
        print(f"Trees {spacing} crown widths apart:")
        compare(pd.concat(trees, ignore_index=True), pd.concat(truths, ignore_index=True))


def estimators():
    """On twelve surveys that the bundled network has not seen, with readings that are 5% off."""
    rows, models = (
        [],
        {"calibrated": Estimator.to_calibrate("cpu").predictor, "ridge": LaiPredictor("ridge", {})},
    )
    for seed in range(12):
        grown = survey_orchard(rng := np.random.default_rng([78, seed]), 60, pixel_m=0.2)
        scans = (
            TreeScan(grown.xyz[grown.owner == n], grown.colours[grown.owner == n], None, grown.density)
            for n in range(60)
        )
        order, trees = rng.permutation(60), [models["calibrated"].prepare(scan) for scan in scans]
        trees, lai = [trees[row] for row in order], grown.trees["lai"].to_numpy()[order]
        read = lai * rng.lognormal(0, 0.05, 60)
        for (name, model), count in product(models.items(), (5, 10, 20, 40)):
            model.fit_leave_one_out(trees[:count], read[:count])
            new = model.estimate(trees[count:])
            inside = ((new["lai_low"] <= read[count:]) & (read[count:] <= new["lai_high"])).mean()
            rows.append((name, count, lai_scores(new["lai"].to_numpy(), lai[count:])["r2"], inside))
    print(
        pd.DataFrame(rows, columns=["estimator", "readings", "R²", "inside"])
        .groupby(["estimator", "readings"])
        .mean()
        .round(3)
    )


def scale(count, scratch):
    """One block of 100 trees, repeated on level ground, under an untiled orthophoto with 2,000 pixels a block."""
    rng = np.random.default_rng(5)
    flight = Flight(
        Flight.random(rng).views, density=300, pickiness=0.3, fewest_views=1, noise_m=0.015, thinning_m=0.01
    )
    block, side = survey_orchard(rng, 100, flight=flight), round(np.sqrt(count / 100))
    size = np.array(block.ortho.shape[1::-1]) * block.pixel_m
    level = block.xyz.copy()
    level[:, 2] -= estimate_dtm(level, 0.06).at(level)
    corners = [ORIGIN + np.append(size * [column, row], 0) for row in range(side) for column in range(side)]
    cloud = partial(plant3d.Cloud, attributes=colour_attributes(block.colours), crs=parse_crs(CRS).to_wkt())
    like = cloud(level + np.array(corners)[np.arange(len(level)) % len(corners)])
    write_chunks((cloud(level + corner) for corner in corners), like, scratch / "cloud.laz")
    rows, columns = ((np.arange(2000) * length) // 2000 for length in block.ortho.shape[:2])
    band = np.tile(block.ortho[rows][:, columns].transpose(2, 0, 1), side)
    place = rasterio.Affine(size[0] / 2000, 0, ORIGIN[0], 0, -size[1] / 2000, ORIGIN[1] + side * size[1])
    with rasterio.open(
        scratch / "ortho.tif", "w", "GTiff", 2000 * side, 2000 * side, 3, CRS, place, "uint8"
    ) as file:
        for row in range(side):
            file.write(band, window=((2000 * row, 2000 * (row + 1)), (0, 2000 * side)))
    truth = pd.concat(
        [block.trees.assign(x=block.trees["x"] + x, y=block.trees["y"] + y) for x, y, _ in corners]
    )
    truth[:40].to_csv(scratch / "lai.csv", columns=["x", "y", "lai"], index=False)
    print(
        f"{len(truth):,} trees, {len(level) * len(corners) / 1e6:.0f} million points, {2000 * side:,}² pixels",
        flush=True,
    )
    flags = ["--ortho", scratch / "ortho.tif", "--field-lai", scratch / "lai.csv"]
    compare(run([scratch / "cloud.laz"], scratch / "out", *flags), truth.reset_index(drop=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["survey", "forests", "touching", "estimators", "scale"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--export", type=Path)
    parser.add_argument("--trees", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        {
            "survey": lambda: survey(options.folder, scratch, options.export),
            "forests": lambda: forests(options.folder, scratch),
            "touching": lambda: touching(scratch),
            "estimators": estimators,
            "scale": lambda: scale(options.trees, scratch),
        }[options.check]()


if __name__ == "__main__":
    main()
