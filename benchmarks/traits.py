"""How right the traits of single plants are: `python -m benchmarks.traits [SPLIT_DIR]`.

SPLIT_DIR holds `complete` and `partial` folders of real, labelled plants. Without it, only simulated plants are
measured. `--by-hand DIR` adds DIR/plants, against the areas in DIR/leaves.csv.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import plant3d
from plant3d.io import find_clouds
from plant3d.metrics.organs import MATCH, leaf_overlaps, score_organs
from plant3d.simulation import grow_maize, sample_surfaces, shoot_traits


def r_squared(found, true):
    return 1 - np.nanmean((found - true) ** 2) / np.var(true)


def measured_organs(result):
    return result.cloud.attributes["organ"][~result.cloud.synthetic]


def report_by_hand(folder):
    hand, errors, apart = pd.read_csv(folder / "leaves.csv").groupby("plant")["area_m2"].sum(), [], []
    for path in find_clouds([folder / "plants"]):
        whole, bare = (plant3d.measure(plant3d.read(path), complete).traits for complete in (True, False))
        errors.append(whole["leaf_area_m2"] / hand[path.stem] - 1)
        apart.append(abs(bare["leaf_area_m2"] / whole["measured_leaf_area_m2"] - 1))
    print(
        f"Leaf area of {len(errors)} plants against hand measurement: error {np.abs(errors).mean():.1%}",
        end=", ",
    )
    print(f"bias {np.mean(errors):+.1%}, from {min(errors):+.0%} to {max(errors):+.0%}")
    print(f"  Without completion, at most {max(apart):.1%} from measured_leaf_area_m2")


def report_real(split):
    plants, scans = [], []
    for path in find_clouds([split / "complete"]):
        cloud = plant3d.read(path)
        whole = plant3d.measure(cloud)
        area = whole.traits["leaf_area_m2"]
        plants.append(
            score_organs(measured_organs(whole), cloud.attributes["organ"]) | {"flagged": bool(whole.flags)}
        )
        for partial in sorted((split / "partial").glob(f"{path.stem}__*")):
            for complete in (True, False):
                found = plant3d.measure(plant3d.read(partial), complete).traits
                held = found["leaf_area_m2_low"] <= area <= found["leaf_area_m2_high"]
                scans.append((partial.stem.rpartition("__")[2], complete, found["leaf_area_m2"], area, held))
    table = pd.DataFrame(plants)
    print(f"{len(table)} real whole plants: leaf count error {table['count_error'].mean():.2f}", end=", ")
    print(f"leaf F1 {table['leaf_f1'].mean():.3f}, {table['flagged'].sum()} flagged")
    scans = pd.DataFrame(scans, columns=["occlusion", "complete", "found", "whole", "held"])
    print("Leaf area from partial scans, against the same plant whole")
    for (occlusion, complete), rows in pd.concat([scans.assign(occlusion="all"), scans]).groupby(
        ["occlusion", "complete"]
    ):
        error, slope = rows["found"] / rows["whole"] - 1, np.polyfit(rows["whole"], rows["found"], 1)[0]
        how = "completed" if complete else "as scanned"
        print(
            f"  {occlusion:7}{how:11} error {error.abs().mean():.1%}, bias {error.mean():+.1%}, slope {slope:.2f}"
            + f", {rows['held'].mean():.0%} in their intervals" * complete
        )


def report_simulated(count, points, noise_m, seed):
    plants, leaves, leaf_count = [], [], 0
    for number in range(count):
        rng = np.random.default_rng([seed, number])
        shoot = grow_maize(rng, (number + 0.5) / count)
        cloud = sample_surfaces(shoot.surfaces(), points, rng)
        cloud.xyz[:] += rng.normal(0, noise_m, cloud.xyz.shape)
        result, (true, true_leaves) = plant3d.measure(cloud), shoot_traits(shoot)
        plants.append((result.traits, true))
        pairs = np.argwhere(leaf_overlaps(measured_organs(result), cloud.attributes["organ"]) >= MATCH)
        leaves += [(result.leaves[ours], true_leaves[theirs]) for ours, theirs in pairs]
        leaf_count += len(true_leaves)
    print(f"{count} simulated plants, {points:,} points, {1e3 * noise_m:g} mm of noise;", end=" ")
    print(f"{len(leaves)} of {leaf_count} leaves matched")
    for pairs in (plants, leaves):
        found, true = (pd.DataFrame(rows) for rows in zip(*pairs, strict=True))
        for name in true.columns.drop("leaf", errors="ignore"):
            error = found[name] - true[name]
            if name == "azimuth_deg":
                print(f"  {name:16} median error {((error + 180) % 360 - 180).abs().median():.1f}")
                continue
            print(
                f"  {name:16} R² {r_squared(found[name], true[name]):.3f}, mean error {error.abs().mean():.3g}",
                end="",
            )
            print(f", bias {error.mean() / true[name].mean():+.1%}, blank {error.isna().mean():.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path, nargs="?")
    parser.add_argument("--plants", type=int, default=40, help="simulated ones")
    parser.add_argument("--seed", type=int, default=9000, help="far from the seeds that training uses")
    parser.add_argument("--by-hand", type=Path, metavar="DIR")
    options = parser.parse_args()
    if options.by_hand:
        report_by_hand(options.by_hand)
    if options.split:
        report_real(options.split)
    for points, noise_m in ((16384, 0.0), (16384, 0.002)) if options.plants else ():
        report_simulated(options.plants, points, noise_m, options.seed)


if __name__ == "__main__":
    main()
