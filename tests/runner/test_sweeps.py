import os
import queue
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from wandb import wandb_agent
from wandb.sdk.launch.sweeps.utils import load_sweep_config

from plant3d.cli import main
from plant3d.runner.definitions import read_definition
from plant3d.runner.jobs import Job
from plant3d.runner.sweep_files import Sweep
from plant3d.training.settings import parse_run

SWEEPS = Path(__file__).parents[2] / "experiments" / "sweeps"


def changed(tmp_path, **change):
    path = tmp_path / "sweep.yaml"
    path.write_text(yaml.safe_dump(yaml.safe_load((SWEEPS / "batch_size.yaml").read_text()) | change))
    return path


@pytest.mark.parametrize("name", ["batch_size", "grid_scale", "learning_rate", "all"])
def test_the_command_that_wandbs_agent_builds_is_a_valid_run(name, tmp_path, monkeypatch):
    config = load_sweep_config(str(SWEEPS / f"{name}.yaml"))
    assert config["metric"] == {"name": "val/cd", "goal": "minimize"}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ, WANDB_SWEEP_ID="sweep"))
    monkeypatch.setattr(wandb_agent, "AgentProcess", SimpleNamespace)
    agent = wandb_agent.Agent(None, queue.Queue(), "sweep")
    agent._sweep_command = config["command"]
    for number, trial in enumerate(islice(read_definition(SWEEPS / f"{name}.yaml", Sweep).trials(), 3)):
        values = {key: {"value": value} for key, value in trial.items()}
        agent._command_run({"run_id": f"run{number}", "program": config["program"], "args": values})
        command = agent._run_processes[f"run{number}"].command
        start = command.index("python")
        assert command[start : start + 3] == ["python", "-m", "plant3d.fit"]
        run = parse_run(command[start + 3 :])
        assert (run.config["preset"], run.out.name) == ("small", f"run{number}")
        assert all(run.config[key.split(".")[0]][key.split(".")[1]] == value for key, value in trial.items())
        Job.plan(command[start + 3 :], tmp_path)


def test_a_local_sweep_names_the_best_validation_score(tmp_path, brief_flags, started, capsys):
    file = changed(
        tmp_path, parameters={"model.lr": {"values": [1e-5, 0.01]}, "data.batch_size": {"value": 2}}
    )
    brief_flags = [
        *brief_flags,
        "--model.occupancy_threshold=0",
        "--model.grid_only_share=0",
    ]  # two steps show
    assert main(["sweep", str(file), *brief_flags, f"--runs={tmp_path}", f"--out={tmp_path}"]) == 0
    scores = {path.parent: pd.read_csv(path)["val/cd"].min() for path in tmp_path.glob("*/metrics.csv")}
    assert len(set(scores.values())) == 2
    assert f"Best checkpoint: {min(scores, key=scores.get) / 'best.ckpt'}" in capsys.readouterr().out
    assert "cd" not in pd.read_csv(tmp_path / "sweep.csv")
    assert main(["sweep", str(file), *brief_flags, f"--runs={tmp_path}", "--count=1"]) == 0
    assert len(started) == 2


def test_a_random_search_repeats_itself_and_follows_its_ranges():
    search = read_definition(SWEEPS / "all.yaml", Sweep)
    trials = pd.DataFrame(islice(search.trials(), 400))
    assert trials.equals(pd.DataFrame(islice(search.trials(), 400)))
    assert trials["model.lr"].between(1e-4, 1e-2).all() and 7e-4 < trials["model.lr"].median() < 1.4e-3
    assert set(trials["model.grid_scale"]) == {32, 64, 128}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"metric": {"name": "test/cd"}}, "never a test score"),
        ({"method": "bayes"}, "'grid' or 'random'"),
        ({"method": "random"}, "--count"),
        ({"parameters": {"model.lr": {"min": 0.1, "max": 0.2}}}, "a grid needs `values`"),
        ({"command": ["python", "other.py"]}, "plant3d.fit"),
    ],
)
def test_mistakes_stop_a_sweep_before_it_trains(tmp_path, started, capsys, change, cause):
    assert main(["sweep", str(changed(tmp_path, **change))]) == 2
    assert cause in capsys.readouterr().err and not started
