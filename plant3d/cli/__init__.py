"""The `plant3d` command: parse, call one function of `plant3d.pipelines`, print."""

import logging
import sys
from collections.abc import Sequence

from plant3d.cli.parser import AXES, build_parser
from plant3d.errors import exit_status
from plant3d.processes import is_first_process


@exit_status
def main(arguments: Sequence[str] | None = None) -> int:
    parser = build_parser()
    known, rest = parser.parse_known_args(_with_signed_axes(sys.argv[1:] if arguments is None else arguments))
    options = vars(known)
    if "flags" in options:
        options["flags"] = rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    for place, network in (options.pop("network", None) or {}).items():
        from plant3d.predictors.checkpoints import OwnCheckpoint  # it imports torch

        holder, key = (options["checkpoints"], place) if "checkpoints" in options else (options, "checkpoint")
        holder[key] = OwnCheckpoint(holder[key], network)
    progress = logging.getLogger("plant3d")
    progress.setLevel(logging.INFO if is_first_process() else logging.ERROR)
    progress.handlers = [logging.StreamHandler()]
    return options.pop("command")(**options) or 0


def _with_signed_axes(arguments: Sequence[str]) -> list[str]:
    """argparse would take the `-z` of `--up -z` for a flag."""
    words: list[str] = []
    for word in arguments:
        words.append(f"{words.pop()}={word}" if word in AXES and words[-1:] == ["--up"] else word)
    return words
