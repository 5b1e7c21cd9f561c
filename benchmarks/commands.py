"""Every command on simulated input of a usual size and of ten times that: `python -m benchmarks.commands [VERB...]`.

The work is all done in other processes, since a child's peak memory starts at its parent's.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

SEED = 4711
TEXT = "heading wheat, 70 cm tall, 2 ears"


def simulated(crop, kind, inside, folder, plants):
    from plant3d.pipelines import simulate

    made = simulate(crop, folder / "input", plants=plants, seed=SEED, **dict.fromkeys(kind, True))
    return sorted(made.glob(inside))[:plants]


def one_plant(folder, points):
    import numpy as np

    import plant3d
    from plant3d.simulation import grow_maize, sample_surfaces

    rng = np.random.default_rng(SEED)
    xyz = sample_surfaces(grow_maize(rng, 0.7).surfaces(), points, rng).xyz
    plant3d.write(plant3d.Cloud(xyz + rng.normal(0, 0.001, xyz.shape)), folder / "plant.laz")
    return [folder / "plant.laz"]


def large_photo(folder, megapixels):
    from PIL import Image

    with Image.open(wheat_photos(folder, 3)[0]) as photo:
        scale = (1e6 * megapixels / photo.width / photo.height) ** 0.5
        photo.resize((round(scale * photo.width), round(scale * photo.height))).save(folder / "large.jpg")
    return [folder / "large.jpg"]


wheat_photos = partial(simulated, "wheat", ["photos"], "*/*.jpg")


class Job(NamedTuple):
    """`function` is the verb's in `plant3d.pipelines`, and `make` writes input of a size into a folder."""

    verb: str
    function: str
    make: Callable
    usual: int
    unit: str


JOBS = [
    Job("info", "describe", one_plant, 100_000, "points"),
    Job("complete", "complete_files", one_plant, 100_000, "points"),
    Job("traits", "traits", one_plant, 100_000, "points"),
    Job("traits", "traits", partial(simulated, "corn", [], "*/complete/*"), 10, "plants"),
    Job("corn", "corn", partial(simulated, "corn", ["field"], "scans"), 12, "plants"),
    Job("orchard", "orchard", partial(simulated, "orchard", ["field"], "sim_cloud.laz"), 30, "trees"),
    Job("detect crowns", "detect", partial(simulated, "orchard", ["photos"], "*/*.jpg"), 4, "photos"),
    Job("detect leaves", "detect", wheat_photos, 20, "photos"),
    Job("wheat", "wheat", wheat_photos, 20, "photos"),
    Job("wheat", "wheat", large_photo, 6, "megapixels"),
]


def command(*words):
    """Seconds and peak megabytes: the median of three runs if they are short, so that none is a first compilation."""
    runs = []
    while len(runs) < 3 and sum(seconds for seconds, _ in runs[1:] or runs) < 10:
        start = time.perf_counter()
        _, status, usage = os.wait4(
            subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL).pid, 0
        )
        assert os.waitstatus_to_exitcode(status) in (0, 2), words  # a batch may refuse a plant, and says so
        runs.append((time.perf_counter() - start, usage.ru_maxrss / 1e3))
    return map(statistics.median, zip(*runs, strict=True))


def call(job, inputs, out):
    from plant3d import pipelines

    arguments = [
        *job.verb.split()[1:],
        inputs[0] if len(inputs) == 1 else inputs,
        *[out] * (job.verb != "info"),
    ]
    start = time.perf_counter()
    getattr(pipelines, job.function)(*arguments)
    return time.perf_counter() - start


def rows(job, scratch):
    with ProcessPoolExecutor(1) as python:
        for size in (job.usual, 10 * job.usual):
            folder = Path(tempfile.mkdtemp(dir=scratch))
            inputs = python.submit(job.make, folder, size).result()
            if size == job.usual:
                python.submit(call, job, inputs, folder / "first").result()
            warm = python.submit(call, job, inputs, folder / "python").result()
            flags = [] if job.verb == "info" else ["--out", folder / "out", "--overwrite"]
            seconds, megabytes = command("-m", "plant3d", *job.verb.split(), *inputs, *flags)
            yield f"| `{job.verb}` | {size:,} {job.unit} | {seconds:.1f} | {warm:.2f} | {megabytes:,.0f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verbs", nargs="*")
    verbs = parser.parse_args().verbs
    print("| Command | Input | Command line (s) | Python (s) | Peak memory (MB) |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        starts = {
            "`import torch`, to compare": ["-c", "import torch"],
            "`--help`": ["-m", "plant3d", "--help"],
            "`generate`": ["-m", "plant3d", "generate", TEXT, "--out", f"{scratch}/plant", "--overwrite"],
        }
        for name, words in {} if verbs else starts.items():
            print("| {} | | {:.2f} | | {:,.0f} |".format(name, *command(*words)), flush=True)
        for job in JOBS:
            for row in rows(job, scratch) if job.verb in verbs or not verbs else ():
                print(row, flush=True)


if __name__ == "__main__":
    main()
