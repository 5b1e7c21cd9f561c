"""How the bundled completer behaves beyond its scores: `python -m benchmarks.completion SPLIT_DIR`.

SPLIT_DIR holds `complete` and `partial` folders of real plants.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import plant3d
from plant3d.geometry.plant.normalisation import plant_frame
from plant3d.io import find_clouds
from plant3d.metrics.completion import score_completion
from plant3d.simulation import grow_maize, occlude, sample_surfaces

UTM = np.array([441_000.0, 2_592_974.0, 80.0])


def size(cloud):
    return np.ptp(cloud.xyz, axis=0).max()


def added(cloud):
    return cloud.xyz[cloud.synthetic]


def timed(cloud, model):
    start = time.perf_counter()
    whole = plant3d.complete(cloud, model)
    return whole, 1e3 * (time.perf_counter() - start)


def report_movement(scans, wholes, model):
    """Mean distance between the added points of a scan and of its turned copy in millimetres at a UTM origin."""
    shifts = []
    for number, (scan, whole) in enumerate(zip(scans, wholes, strict=True)):
        turn = Rotation.from_euler("z", 1.0 + number)
        moved = plant3d.Cloud(np.round((turn.apply(scan.xyz) + UTM) * 1000, 1))
        back = turn.inv().apply(added(plant3d.complete(moved, model)) / 1000 - UTM)
        shifts.append(100 * KDTree(added(whole)).query(back)[0].mean() / size(scan))
    print(
        f"Moved, turned and rounded: added points shift by {np.mean(shifts):.2f}% (worst scan {max(shifts):.2f}%)"
    )


def report_confidence(wholes, truths):
    confidence = np.concatenate([whole.attributes["confidence"][whole.synthetic] for whole in wholes])
    right = np.concatenate(
        [
            KDTree(truth.xyz).query(added(w))[0] < 0.01 * size(truth)
            for w, truth in zip(wholes, truths, strict=True)
        ]
    )
    for low, high in ((0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 1)):
        if (within := (confidence > low) & (confidence <= high)).any():
            print(
                f"Confidence {low} to {high}: {within.mean():.0%} of added points, {right[within].mean():.0%} right"
            )


def report_whole_plants(plants, model):
    far = []
    for plant in plants:
        whole = plant3d.complete(plant, model)
        far.append(100 * (KDTree(plant.xyz).query(added(whole))[0] > 0.02 * size(plant)).sum() / len(whole))
    print(
        f"Whole plants: {np.mean(far):.2f}% of the output is over 2% from the input (worst plant {max(far):.2f}%)"
    )


def report_density(model):
    """Simulated plants with the same holes at every density."""
    rows = {count: [] for count in (500, 5_000, 100_000, 2_000_000)}
    for seed, age in enumerate((0.2, 0.5, 0.8)):
        rng = np.random.default_rng([99, seed])
        truth = sample_surfaces(grow_maize(rng, age).surfaces(), 3_600_000, rng).xyz
        seen = truth[occlude(plant_frame(truth).apply(truth), None, rng, "holes")]
        for count, results in rows.items():
            whole, milliseconds = timed(plant3d.Cloud(seen[:count]), model)
            # Scores count at most 16,384 points, so dense scans are thinned before the added points join them.
            thinned = seen[: min(count, 5000)]
            scores = score_completion(thinned, np.vstack([thinned, added(whole)]), truth[:16384])
            results.append([milliseconds, scores["gap_recall"], scores["added_precision"]])
    for count, results in rows.items():
        milliseconds, recall, precision = np.mean(results, axis=0)
        print(
            f"{count:,} simulated points: {milliseconds:.0f} ms, gap recall {recall:.2f}, precision {precision:.2f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path)
    parser.add_argument("--checkpoint", default="bundled")
    options = parser.parse_args()
    model = plant3d.load_model(options.checkpoint)
    plants = {path.stem: plant3d.read(path) for path in find_clouds([options.split / "complete"])}
    paths = find_clouds([options.split / "partial"])
    scans = [plant3d.read(path) for path in paths]

    wholes, times = zip(*(timed(scan, model) for scan in scans), strict=True)
    print(
        f"Time a scan: median {np.median(times):.0f} ms, mean {np.mean(times):.0f} ms, over {len(scans)} scans"
    )
    report_movement(scans, wholes, model)
    if "confidence" in wholes[0].attributes:
        report_confidence(wholes, [plants[path.stem.rpartition("__")[0]] for path in paths])
    report_whole_plants(plants.values(), model)
    report_density(model)


if __name__ == "__main__":
    main()
