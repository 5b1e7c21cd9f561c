"""`python -m plant3d.fit`: train a model."""

import sys
from collections.abc import Sequence

from plant3d.errors import exit_status
from plant3d.processes import is_first_process
from plant3d.report.scores import format_scores
from plant3d.training.runs import train
from plant3d.training.settings import parse_run


@exit_status
def main(arguments: Sequence[str] | None = None) -> int:
    run = parse_run(sys.argv[1:] if arguments is None else arguments)
    config = run.config
    say = print if is_first_process() else lambda *_, **__: None
    say(
        f"Preset {config['preset']}: training {config['model']['network']} for {config['task']} on "
        f"{config['data']['root'] or 'simulated plants'}, into {run.out}",
        flush=True,
    )
    scores = train(run)
    if not scores.empty:
        say(f"\n{format_scores(scores)}\nThe model, scores and pictures are in {run.out}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
