"""Print, as Markdown, how the ops compare with their peers on this machine."""

import argparse
import importlib.util
import platform
import re
import sys
from pathlib import Path

import torch

from . import attention, chamfer, kernels, step
from .measure import Row, Settings

SECTIONS = {"chamfer": chamfer.rows, "kernels": kernels.rows, "attention": attention.rows, "step": step.rows}


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = named[1] if named else platform.processor()
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    return f"{processor}, {torch.get_num_threads()} threads; {gpu}; torch {torch.__version__}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="sections to run")
    parser.add_argument("--devices", nargs="+", choices=["cpu", "cuda"], default=["cpu", "cuda"])
    parser.add_argument("--repeats", type=int, default=3, help="timed turns for each median (default: 3)")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, only to check that everything runs")
    parser.add_argument(
        "--pytorch3d-python",
        default=sys.executable if importlib.util.find_spec("pytorch3d") else None,
        help="an interpreter that has PyTorch3D (default: this one, if it does)",
    )
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    settings = Settings(options.repeats, 16 if options.quick else 1, options.pytorch3d_python)

    warning = ", shrunk: the figures mean nothing" if options.quick else ""
    print(f"{hardware()}. Simulated clouds{warning}.\n\n{Row.HEADER}")
    for device in options.devices:
        for section in options.only:
            try:
                for row in SECTIONS[section](settings, device):
                    print(row, flush=True)
            except torch.OutOfMemoryError:
                print(Row(f"The rest of `{section}`, {device.upper()}", "", None, skipped="out of memory"))


if __name__ == "__main__":
    main()
