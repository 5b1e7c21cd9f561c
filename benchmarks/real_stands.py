"""`plant3d orchard` on real stands: `python -m benchmarks.real_stands eucalyptus DIR`, `peach DIR` or `lidr CLOUD…`.

`lidr` times both commands, and needs Rscript with lidR on the PATH or in $RSCRIPT.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import ConvexHull, KDTree

import plant3d
from plant3d.geometry.orchard.dtm import estimate_dtm
from plant3d.geometry.terrain import lowest_in_cell
from plant3d.pipelines import orchard

WINDOW_M = 1.25  # the radius within which a local maximum is the highest point


def local_maxima(path):
    cloud = plant3d.read(path)
    xyz = cloud.xyz - cloud.xyz.min(axis=0)
    xyz[:, 2] -= estimate_dtm(xyz[cloud.attributes["classification"] == 2], 0.3, classified=True).at(xyz)
    tops = xyz[lowest_in_cell(xyz, -xyz[:, 2], 0.25)]
    pairs = KDTree(tops[:, :2]).query_pairs(WINDOW_M, output_type="ndarray")
    lower = np.where(tops[pairs[:, 0], 2] < tops[pairs[:, 1], 2], *pairs.T)
    return int((np.delete(tops[:, 2], lower) > 2).sum())


def eucalyptus(paths, scratch):
    for path in sorted(paths[0].glob("*.laz")):
        trees, maxima = orchard(path, scratch / path.stem).trees, local_maxima(path)
        unsure = trees["flags"].str.contains("crown_unsure").mean()
        print(
            f"{path.stem}: {len(trees)} trees, {len(trees) / maxima:.2f} times {maxima} maxima; {unsure:.0%} unsure"
        )


def peach(paths, scratch):
    path, ids = paths[0] / "cloud.laz", paths[0] / "adults.csv"
    cloud = plant3d.read(path)
    both = orchard(path, scratch / "map", ids=ids).trees.merge(
        pd.read_csv(ids, dtype={"tree": str}), on="tree"
    )
    hulls = [
        ConvexHull(cloud.xyz[cloud.attributes["truth"] == int(tree), :2]).volume for tree in both["tree"]
    ]
    errors = both["crown_area_m2"] / hulls - 1
    print(
        f"With the map: {(errors.abs() < 0.25).sum()} crowns within 25%, mean error {errors.abs().mean():.1%}"
    )
    trees = orchard(path, scratch / "alone").trees
    adults = trees[KDTree(cloud.xyz[cloud.attributes["truth"] > 0, :2]).query(trees[["x", "y"]])[0] < 0.5]
    print(
        f"Without: the adults become {len(adults)} trees, of which {(adults['flags'] != '').sum()} are flagged"
    )


def timed(*command):
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6, printed


def lidr(paths, scratch):
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if not rscript or subprocess.run([rscript, "-e", "library(lidR)"], capture_output=True).returncode:
        return print("Skipped: lidR is not installed. conda-forge has it as r-lidr.")
    for path in paths:
        (theirs := scratch / f"lidr_{path.stem}").mkdir()
        peer = timed(rscript, Path(__file__).with_name("lidr_peer.R"), path, theirs, 2 * WINDOW_M)
        ours = timed(sys.executable, "-m", "plant3d", "orchard", path, "--out", scratch / path.stem)
        counts = len(pd.read_csv(scratch / path.stem / "trees.csv")), peer[3].split()[-1]
        print(f"{path}: {peer[0] / ours[0]:.1f} times as fast, or {peer[1] / ours[1]:.1f} by processor time")
        for name, (seconds, processor, memory, _), count in zip(
            ("plant3d", "lidR"), (ours, peer), counts, strict=True
        ):
            print(
                f"  {name:8}{seconds:5.1f} s, {processor:5.1f} s of processor, {memory:.2f} GB, {count} trees"
            )
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["eucalyptus", "peach", "lidr"])
    parser.add_argument("paths", type=Path, nargs="+")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"eucalyptus": eucalyptus, "peach": peach, "lidr": lidr}[options.check](options.paths, Path(scratch))


if __name__ == "__main__":
    main()
