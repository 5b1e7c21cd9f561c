import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

from plant3d.cli import main
from plant3d.pipelines import experiment
from plant3d.predictors.checkpoints import read_checkpoint
from plant3d.runner.definitions import Experiment, read_definition
from plant3d.runner.jobs import Job
from plant3d.runner.tables import plan_lines
from plant3d.training.cost import network_cost

CORN = Path(__file__).parents[2] / "experiments" / "corn"
GRNET = {"name": "=GRNet <b>", "settings": {"model.network": "grnet"}, "paper": {"cd": 1.439}}


def define(path, rows, **more):
    table = {"title": "A table", "task": "corn_completion", "columns": {"cd": "CD", "gmacs": "GMACs"}}
    path.write_text(yaml.safe_dump(table | {"rows": rows} | more))
    return path


def test_a_table_shares_skips_and_survives_failed_rows(tmp_path, brief_flags, started, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        {"name": "diverges", "settings": {"model": {"lr": 1e30}, "data.batch_size": 1}},
        {"name": "misspelt", "settings": {"model.widht": 2}},
        GRNET,
        {"name": "input", "settings": {"model.network": "grnet"}, "read": {"cd": "input_cd"}},
    ]
    file = define(tmp_path / "one.yaml", rows, gallery=["occlusion/tips"], curves=["val/cd"])
    assert main(["experiment", str(file), "--preset", "small", *brief_flags, "--out", "tables"]) == 2
    errors = capsys.readouterr().err
    assert "diverges: Training diverged" in errors and "widht" in errors
    assert len(started) == 2 and {start.group for start in started} == {"one-small"}
    table = pd.read_csv("tables/one.csv")
    assert list(table["status"]) == ["failed", "failed", "finished", "finished"]
    run = Path("runs/experiments", table["run"][2])
    scores = pd.read_csv(run / "test_scores.csv").iloc[0]
    assert list(table["cd"][2:]) == [scores["cd"], scores["input_cd"]] and table["paper_cd"][2] == 1.439
    assert table["gmacs"][2] > 0 and table["row"][2].startswith("'=")
    page = Path("tables/one.md").read_text(encoding="utf-8")
    assert all(fact in page for fact in ("simulated", "Preset: small", "4 samples", "Seeds: 0", "Hardware"))
    assert "<b>" not in page and str(tmp_path) not in page
    assert len(list(Path("tables").glob("one*.png"))) == 3

    other = define(tmp_path / "two.yaml", [GRNET])
    assert experiment(other, brief_flags, preset="small").table["cd"][0] == pytest.approx(table["cd"][2])
    assert len(started) == 2
    (run / "summary.json").unlink()  # as a kill during the test would leave it
    assert not experiment(other, brief_flags, preset="small").failures
    assert "--resume" in started[-1].arguments and len(started) == 3

    assert main(["experiment", str(file), *brief_flags, "--seed=1", "--out", "tables"]) == 2
    assert "--overwrite" in capsys.readouterr().err and len(started) == 3


def test_the_run_and_the_table_are_in_one_wandb_group(tmp_path, brief_flags, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    file = define(tmp_path / "one.yaml", [GRNET], group="my-group")
    assert not experiment(file, brief_flags, preset="small", runs=tmp_path).failures
    logs = list(tmp_path.rglob("offline-run-*/*.wandb"))
    assert len(logs) == 2 and all(b"my-group-small" in log.read_bytes() for log in logs)
    assert list(tmp_path.glob("wandb/offline-run-*/files/media/table/table*"))


def test_a_runs_folder_follows_what_decides_its_result(tmp_path, corn_folder):
    def folder(root, *flags):
        return Job.plan(["--task=corn_completion", f"--data.root={root}", *flags], tmp_path).folder

    copy = shutil.copytree(corn_folder, tmp_path / "copy")
    assert folder(copy) == folder(corn_folder, "--model.attention_modules=2", "--data.num_workers=3")
    assert len({folder(copy), folder(copy, "--seed=1"), folder(copy, "--minutes=1")}) == 3
    next(copy.glob("train/complete/*")).unlink()
    assert folder(copy) != folder(corn_folder)


@pytest.mark.parametrize("preset", ["small", "paper"])
def test_corns_tables_are_valid_and_share_their_common_rows(tmp_path, preset):
    runs = {}
    for file in CORN.glob("*.yaml"):
        lines = plan_lines(read_definition(file, Experiment), preset, [], tmp_path)
        assert not [line.failure for line in lines if line.failure]
        runs[file.stem] = {line.job.folder for line in lines}
    assert len(runs["table1"] & runs["table2"]) == 4 and runs["stages"] & runs["table2"]


@pytest.mark.parametrize(
    "file",
    sorted(f for crop in ("citrus", "wheat") for f in (CORN.parent / crop).glob("*.yaml")),
    ids=lambda file: file.parent.name + file.stem,
)
def test_the_other_papers_tables_are_valid(tmp_path, file):
    experiment = read_definition(file, Experiment)
    experiment.rows = [experiment.rows[0], experiment.rows[-1]]
    assert not [line.failure for line in plan_lines(experiment, "small", [], tmp_path) if line.failure]


@pytest.mark.parametrize(
    ("change", "flags", "cause"),
    [
        ({"rows": [{"name": "a", "setings": {}}]}, [], "rows.0.setings"),
        ({"rows": [{"name": "a", "paper": {"mae": 1}}]}, [], "mae is not among the columns"),
        ({}, ["--model.network", "pcn"], "Leave out --model.network"),
        ({}, ["--data.root", "absent"], "absent is not a folder"),
        ({"task": "rice"}, [], "--task"),
    ],
)
def test_mistakes_stop_an_experiment_before_it_trains(tmp_path, started, capsys, change, flags, cause):
    file = define(tmp_path / "one.yaml", **{"rows": [GRNET]} | change)
    assert main(["experiment", str(file), "--runs", str(tmp_path), *flags]) == 2
    assert cause in capsys.readouterr().err and not started


def test_pcn_costs_what_the_paper_says():
    cost = network_cost("corn_completion", {"network": "pcn", "network_settings": {}})
    assert cost == pytest.approx({"parameters_m": 6.864, "gmacs": 14.708}, rel=0.01)


@pytest.mark.parametrize(
    "network", ["msgrnet_oa", "shape_inversion", "seedformer", "pmpnet_pp", "leaf_completer"]
)
def test_every_network_can_be_costed(network):
    assert network_cost("corn_completion", {"network": network, "network_settings": {}})["gmacs"] > 0.1


def test_rows_start_from_one_base_and_count_its_samples(tmp_path, brief_flags, started):
    rows = [
        {"name": n, "base": "grid", "settings": {"model.network": n, "model.lr": 1e-9}}
        for n in ("grnet", "grnet_oa")
    ]
    bases = {
        "grid": {"presets": {"small": {"model.network": "grnet", "model.grid_only_share": 1, "seed": 5}}}
    }
    table = experiment(
        define(tmp_path / "one.yaml", rows, bases=bases), brief_flags, preset="small", runs=tmp_path
    ).table
    assert len(started) == 3 and list(table["samples"]) == [8, 8] and "for its base" in table["budget"][0]
    states = [read_checkpoint(path)["state_dict"] for path in tmp_path.glob("*/last.ckpt")]
    weights = [state["predictor.network.volume.encoder.0.conv.weight"] for state in states]
    assert len(weights) == 3 and all((other - weights[0]).abs().max() < 1e-6 for other in weights)
