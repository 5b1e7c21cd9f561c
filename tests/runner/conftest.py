import subprocess
from types import SimpleNamespace

import pytest

from plant3d import fit


@pytest.fixture
def started(monkeypatch):
    """Runs `plant3d.fit` in this process, which saves seconds of imports, and lists each start."""
    starts = []

    def run(command, env, stdout, **_):
        starts.append(SimpleNamespace(arguments=command[3:], group=env["WANDB_RUN_GROUP"]))
        with monkeypatch.context() as patch, open(stdout.name, "a") as log:  # noqa: PTH123
            patch.setattr("sys.stderr", log)
            return SimpleNamespace(returncode=fit.main(command[3:]))

    monkeypatch.setattr(
        "plant3d.runner.jobs.subprocess", SimpleNamespace(run=run, DEVNULL=subprocess.DEVNULL)
    )
    return starts
