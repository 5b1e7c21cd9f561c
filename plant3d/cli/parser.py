"""The commands' arguments. Nothing heavy is imported here, so that `--help` answers at once."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from plant3d.cli import commands

SHARED: dict[str, dict[str, Any]] = {
    "--out": {"type": Path, "required": True, "metavar": "DIR", "help": "the folder to write"},
    "--overwrite": {"action": "store_true", "help": "replace earlier results"},
    "--unit": {"choices": ["m", "cm", "mm"], "help": "of the coordinates (default: the file's, or m)"},
    "--up": {"choices": ["x", "y", "z"], "default": "z", "help": "the axis that points up (default: z)"},
    "--device": {"default": "auto", "help": "cpu, cuda, cuda:1 or mps (default: cuda where there is one)"},
    "--json": {"action": "store_true", "dest": "as_json", "help": "print JSON"},
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="plant3d",
        description="3D plant phenotyping.",
        epilog="To train a model: python -m plant3d.fit --help",
    )
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")

    def verb(command: Callable[..., int | None], *shared: str) -> argparse.ArgumentParser:
        added = verbs.add_parser(command.__name__, help=command.__doc__, description=command.__doc__)
        added.set_defaults(command=command)
        for flag in shared:
            added.add_argument(flag, **SHARED[flag])
        return added

    info = verb(commands.info, "--json", "--unit", "--up")
    info.add_argument("path", type=Path, metavar="FILE")

    complete = verb(commands.complete, "--out", "--overwrite", "--unit", "--up", "--device")
    complete.add_argument("inputs", type=Path, nargs="+", metavar="FILE_OR_DIR", help="one plant a file")
    complete.add_argument(
        "--checkpoint", dest="checkpoints", action="append", default=[], metavar="CKPT", help="your own model"
    )
    complete.add_argument("--pictures", action="store_true", help="draw each plant before and after")
    complete.add_argument(
        "--no-check",
        dest="check",
        action="store_false",
        help="accept what does not look like one upright plant",
    )

    evaluate = verb(commands.evaluate, "--json", "--up", "--device")
    evaluate.add_argument("checkpoint", metavar="CHECKPOINT", help="a file, or `bundled`")
    evaluate.add_argument(
        "--data", type=Path, required=True, metavar="DIR", help="a data set, or one of its splits"
    )

    simulate = verb(commands.simulate, "--out", "--overwrite")
    simulate.add_argument("crop", choices=["corn"])
    simulate.add_argument("--plants", type=int, default=100, help="how many (default: 100)")
    simulate.add_argument("--seed", type=int, default=0)
    return parser
