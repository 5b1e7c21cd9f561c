"""The `plant3d` command: parse, call one function of `plant3d.pipelines`, print."""

from collections.abc import Sequence

from plant3d.cli.parser import build_parser
from plant3d.errors import exit_status


@exit_status
def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(arguments))
    return options.pop("command")(**options) or 0
