"""`plant3d corn` on whole fields: `python -m benchmarks.field real DIR`, `canopy`, `above` or `scale --plants N`.

DIR holds a real `plot.laz` and its `stems.csv`. The others are simulated. Times are of the command line.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

import plant3d
from plant3d.io.clouds.las import write_chunks
from plant3d.pipelines import corn
from plant3d.simulation import grow_maize, sample_surfaces, shoot_traits
from plant3d.simulation.corn_field import ground_height, grow_field
from plant3d.simulation.occlusion import turned

SPACING = np.array([0.75, 0.18])
UTM = np.array([441_000.0, 2_592_974.0, 80.0])


def run(scans, out, *flags, verb="corn", table="plants.csv"):
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "plant3d", verb, *scans, "--out", out, *flags])
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    print(f"{time.perf_counter() - start:.1f} s, peak memory {usage.ru_maxrss / 1e6:.2f} GB", end=", ")
    print(f"report {(out / 'report.html').stat().st_size / 1e6:.1f} MB")
    return pd.read_csv(out / table)


def match(found, true, within):
    """The true plants' rows that were found, and beside them the nearest found ones."""
    distance, nearest = KDTree(found[["x", "y"]]).query(true[["x", "y"]])
    hit = (distance < within) & ~pd.Series(np.where(distance < within, nearest, -1)).duplicated().to_numpy()
    print(
        f"Found {hit.sum()} of {len(true)} within {100 * within:g} cm, {len(found) - hit.sum()} extra",
        end=", ",
    )
    print(f"{len(KDTree(found[['x', 'y']]).query_pairs(within))} doubled", end=", ")
    print(f"F1 {2 * hit.sum() / (len(found) + len(true)):.3f}")
    return found.iloc[nearest[hit]].reset_index(), true[hit].reset_index()


def compare(found, true):
    ours, theirs = match(found, true, 0.05)
    print(
        f"Leaf area of the whole plot: {found['leaf_area_m2'].sum() / true['leaf_area_m2'].sum() - 1:+.1%}",
        end="",
    )
    print(
        f", without added points {found['measured_leaf_area_m2'].sum() / true['leaf_area_m2'].sum() - 1:+.1%}"
    )
    held = theirs["leaf_area_m2"].between(ours["leaf_area_m2_low"], ours["leaf_area_m2_high"]).mean()
    print(f"  {held:.0%} of the plants' true leaf areas lie in their intervals")
    for name in ("leaf_area_m2", "height_m", "leaf_count", "stem_diameter_m"):
        error = (ours[name] - theirs[name]) / theirs[name].mean()
        print(
            f"  {name:16} bias {error.mean():+.1%}, error {error.abs().mean():.1%}, blank {error.isna().mean():.0%}"
        )


def real(folder, options):
    match(run([options.folder / "plot.laz"], folder / "out"), pd.read_csv(options.folder / "stems.csv"), 0.15)


def canopy(folder, options):
    for rows, plants, age in ((3, 10, 0.6), (4, 15, 0.7), (4, 10, 0.95)):
        rng = np.random.default_rng([options.seed, rows, round(100 * age)])
        field = grow_field(rng, rows, plants, age, tuple(SPACING))
        cloud, true = field.scan(rng), pd.DataFrame(field.plants)
        print(
            f"\n{rows} rows of {plants} at age {age}, LAI {true['leaf_area_m2'].mean() / SPACING.prod():.1f}"
        )
        scans = [folder / f"{age}_{station}.laz" for station in range(4)]
        for station, path in enumerate(scans):
            plant3d.write(plant3d.Cloud(cloud.xyz[cloud.attributes["station"] == station]), path)
        compare(run(scans, folder / str(age)), true)


def above(folder, options):
    """The middle of a stand, by LiDAR from straight above and at 15°, with 1 cm of noise."""
    plot = shapely.box(0.375, 0.45, 2.625, 2.43)
    (folder / "plot.geojson").write_text(json.dumps({"type": "Feature", "geometry": plot.__geo_interface__}))
    for age in (0.3, 0.55, 0.85):
        field = grow_field(
            rng := np.random.default_rng([options.seed, round(100 * age)]), 5, 17, age, tuple(SPACING)
        )
        plants, every = pd.DataFrame(field.plants), field.scan_from_above(rng, 1e6, noise_m=0)
        lai = plants["leaf_area_m2"][shapely.contains_xy(plot, plants[["x", "y"]])].sum() / plot.area
        inside = every.select(shapely.contains_xy(plot, every.xyz[:, :2]))
        heights = (inside.xyz[:, 2] - ground_height(*inside.xyz[:, :2].T)) * (inside.attributes["plant"] > 0)
        true = [
            np.quantile(heights[heights > 0], 0.95),
            (heights > 0).mean(),
            heights.mean() * plot.area,
            lai,
        ]
        names = ["canopy_height_p95_m", "cover", "canopy_volume_m3", "gap_fraction_lai"]
        rows = {"true": pd.Series(true, names)}
        for density, angle in ((200, 0), (2000, 15)):
            plant3d.write(field.scan_from_above(rng, density, angle), folder / "a.laz", overwrite=True)
            found = corn(folder / "a.laz", folder / "out", layout=folder / "plot.geojson", overwrite=True)
            rows[f"{density} returns a m² at {angle}°"] = found.plots[names].iloc[0]
        print(pd.DataFrame(rows).T.round(2).to_string())


def scale(folder, options):
    """25,000 points a plant, a fifth of them on the ground, with no shade: 100 shapes, each turned at random."""
    rng = np.random.default_rng(options.seed)
    shoots = [grow_maize(rng, 0.7) for _ in range(100)]
    shapes = [sample_surfaces(shoot.surfaces(), 20_000, rng).xyz for shoot in shoots]
    rows = round(np.sqrt(options.plants / 5))
    feet = np.array(list(np.ndindex(rows, -(-options.plants // rows))))[: options.plants] * SPACING
    feet += rng.normal(0, 0.015, feet.shape)
    kinds = rng.integers(len(shoots), size=len(feet))

    def chunks():
        for foot, kind in zip(feet, kinds, strict=True):
            soil = foot + rng.uniform(-0.6, 0.6, (5000, 2)) * SPACING
            plant = turned(shapes[kind], rng.uniform(0, 2 * np.pi)) + np.append(foot, ground_height(*foot))
            xyz = np.vstack([plant, np.column_stack([soil, ground_height(*soil.T)])])
            yield plant3d.Cloud(xyz + rng.normal(0, 0.001, xyz.shape) + UTM)

    extent = plant3d.Cloud(UTM + np.array([[-2, -2, -2], [*feet.max(axis=0) + 2, 9]]), crs="EPSG:32649")
    write_chunks(chunks(), extent, folder / "field.laz")
    true = pd.DataFrame([shoot_traits(shoot)[0] for shoot in shoots]).iloc[kinds].reset_index()
    true[["x", "y"]] = feet + UTM[:2]
    print(f"{len(feet):,} plants, {25_000 * len(feet):,} points")
    compare(run([folder / "field.laz"], folder / "out"), true)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["real", "canopy", "above", "scale"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--plants", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=9000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {"real": real, "canopy": canopy, "above": above, "scale": scale}[options.check](Path(folder), options)


if __name__ == "__main__":
    main()
