"""`plant3d traits --track` on labelled series: python -m benchmarks.tracking DIR…

Each DIR has a folder a plant, of scans in millimetres whose `truth` is the same for one leaf on every date.
"""

import argparse
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np

import plant3d
from plant3d.pipelines import traits


def numbers(path):
    """The organ that most of each true leaf's points were given."""
    cloud = plant3d.read(path)
    organ, truth = (cloud.attributes[name][~cloud.synthetic] for name in ("organ", "truth"))
    return {
        int(leaf): int(np.bincount(organ[truth == leaf] + 1).argmax()) - 1
        for leaf in np.unique(truth[truth > 0])
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    kept = steps = 0
    for folder in parser.parse_args().folders:
        with tempfile.TemporaryDirectory() as out:
            print(*traits(folder, out, track=True, unit="mm").summary, sep="\n")
            for plant in sorted(path for path in folder.iterdir() if path.is_dir()):
                for before, after in pairwise(map(numbers, sorted(Path(out, plant.name).glob("*.laz")))):
                    same = [before[leaf] == after[leaf] > 0 for leaf in before.keys() & after.keys()]
                    kept, steps = kept + sum(same), steps + len(same)
                    if not all(same):
                        print(f"  {plant.name}: {before} became {after}")
    print(f"A leaf kept its number in {kept} of {steps} steps: {kept / steps:.1%}")


if __name__ == "__main__":
    main()
