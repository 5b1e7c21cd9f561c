"""Try this machine's GPU, and write one Markdown file: the GPU tests, the CUDA benchmarks and a few steps of each task.

It needs no outside data and no network. Without a GPU it rehearses the same steps on the CPU, at tiny sizes.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from plant3d.devices import cuda_usable
from plant3d.workers import cores

from .__main__ import hardware

CHECKOUT = Path(__file__).parents[1]
BENCHMARKS_S, OTHERS_S = 210, 360  # together under ten minutes
LIBRARIES = ("plant3d", "torch", "triton", "pytorch-lightning", "numpy", "numba", "timm")
FEW_PLANTS, FEW_PHOTOS = "--data.simulated_plants=10", "--data.simulated_photos=10"
RUNS = {
    ("corn_completion", "msgrnet_oa"): [FEW_PLANTS],
    ("corn_completion", "leaf_completer"): [FEW_PLANTS, "--model.second_from=0"],
    ("corn_organs", "organ_labeller"): [FEW_PLANTS],
    ("citrus_lai", "vpnet"): ["--data.simulated_trees=20"],
    ("citrus_detection", "yolov5s"): [FEW_PHOTOS],
    ("wheat_detection", "yolov4"): [FEW_PHOTOS],
    # As published, DAMSM would download Inception-v3.
    ("wheat_reconstruction", "attngan_points"): [FEW_PLANTS, "--model.image_encoder=small"],
}


class Outcome(NamedTuple):
    name: str
    result: str
    seconds: float
    output: str


def attempt(name: str, arguments: list[str], deadline: float, scratch: Path) -> Outcome:
    """Run a Python module until the deadline."""
    start = time.monotonic()
    environment = os.environ | {
        "WANDB_MODE": "disabled",
        "PLANT3D_CACHE": str(scratch),
        "PYTHONUNBUFFERED": "1",
    }
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            command = [sys.executable, "-m", *arguments]
            status = subprocess.call(
                command,
                stdout=log,
                stderr=log,
                cwd=CHECKOUT,
                env=environment,
                timeout=max(deadline - start, 0),
            )
            result = "failed" if status else "passed"
        except subprocess.TimeoutExpired:
            result = "out of time"
        log.seek(0)
        output = log.read()
    for private, shown in ((scratch, "scratch"), (CHECKOUT, "."), (sys.prefix, "python"), (Path.home(), "~")):
        output = output.replace(str(private), shown)  # the file is meant to be sent
    print(f"{name}: {result}", flush=True)
    return Outcome(name, result, time.monotonic() - start, output.strip())


def check(scratch: Path, gpu: bool) -> list[Outcome]:
    """The benchmarks have the GPU to themselves. The tests then run beside the tasks, which take turns."""
    sizes = ["--devices", "cuda"] if gpu else ["--devices", "cpu", "--quick", "--repeats", "1"]
    timed = attempt("Benchmarks", ["benchmarks", *sizes], time.monotonic() + BENCHMARKS_S, scratch)
    deadline, steps = (
        time.monotonic() + OTHERS_S,
        ["--trainer.max_steps=8", "--trainer.enable_progress_bar=false"],
    )
    modules = sorted(str(path) for path in (CHECKOUT / "tests").rglob("test_*.py") if _has_gpu_tests(path))
    commands = {
        "GPU tests": ["pytest", "-q", "-m", "gpu", "--tb=short", "-rfE", "-p", "no:cacheprovider", *modules]
    }
    for (task, network), flags in RUNS.items():
        chosen = [f"--task={task}", f"--model.network={network}", f"--out={scratch / network}"]
        commands[f"{task}, {network}"] = ["plant3d.fit", *chosen, *steps, "--data.num_workers=0", *flags]
    with ThreadPoolExecutor(max(2, cores() // 2)) as pool:
        return [timed, *pool.map(lambda named: attempt(*named, deadline, scratch), commands.items())]


def report(outcomes: list[Outcome], gpu: bool) -> str:
    versions = sorted({f"{d.name} {d.version}" for d in distributions() if d.name in LIBRARIES})
    lines = [
        "# GPU check" + ": a rehearsal, since no GPU can be used here" * (not gpu),
        f"\n{hardware()}. {platform.system()}, Python {platform.python_version()}; {', '.join(versions)}.\n",
        "| Check | Result | Seconds |\n|---|---|--:|",
        *(f"| {one.name} | {one.result} | {one.seconds:.0f} |" for one in outcomes),
    ]
    for one in outcomes:
        told = [line for line in one.output.splitlines() if "memory" in line or "Triton cannot" in line]
        if one.name == "Benchmarks" and one.result == "passed":
            lines.append(f"\n## {one.name}\n\n{one.output}")
        elif (
            shown := one.output[-6000:]
            if one.result != "passed" or one.name == "GPU tests"
            else "\n".join(told)
        ):
            lines.append(f"\n## {one.name}\n\n```text\n{shown}\n```")
    return "\n".join(lines) + "\n"


def _has_gpu_tests(path: Path) -> bool:
    """Collecting the others would import libraries that this check does not need."""
    return path.parent.name == "ops" or "mark.gpu" in path.read_text(encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-check.md"))
    out, gpu = parser.parse_args().out, cuda_usable()
    with tempfile.TemporaryDirectory() as scratch:
        outcomes = check(Path(scratch), gpu)
    out.write_text(report(outcomes, gpu), encoding="utf-8")
    print(f"The report is in {out}")
    return any(one.result != "passed" for one in outcomes)


if __name__ == "__main__":
    sys.exit(main())
