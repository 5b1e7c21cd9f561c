import json
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
import wandb
import yaml
from filelock import FileLock

import plant3d
from plant3d import cli
from plant3d.fit import main
from plant3d.pipelines import evaluate
from plant3d.predictors.checkpoints import read_checkpoint
from plant3d.training.loggers import log_checkpoint

BRIEF = [
    *("--task=corn_completion", "--preset=small", "--trainer.accelerator=cpu", "--data.num_workers=0"),
    *(
        "--data.batch_size=2",
        "--data.samples_per_epoch=4",
        "--trainer.max_epochs=1",
        "--trainer.log_every_n_steps=1",
    ),
]
TINY = [
    "--model.width=2",
    "--model.input_points=256",
    "--model.coarse_points=64",
    "--model.target_points=256",
]
FILES = {
    "config.yaml",
    "metrics.csv",
    "best.ckpt",
    "last.ckpt",
    "test_scores.csv",
    "examples.png",
    "curves.png",
}


def fit(root, out, *arguments):
    return main([*BRIEF, f"--data.root={root}", f"--out={out}", *arguments])


def test_a_killed_run_resumes_offline_from_another_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("WANDB_MODE")
    command = [
        sys.executable,
        "-m",
        "plant3d.fit",
        *BRIEF,
        *TINY,
        "--data.simulated_plants=4",
        "--trainer.max_epochs=999",
    ]
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            while not list(tmp_path.glob("runs/corn_completion/*/last.ckpt")):
                assert process.poll() is None, (tmp_path / "log").read_text()
                time.sleep(0.05)
        finally:
            process.kill()
            process.wait()
    assert (tmp_path / "log").read_text().startswith("Preset small")
    (out,) = tmp_path.glob("runs/corn_completion/*")
    stopped = read_checkpoint(out / "last.ckpt")
    epochs = stopped["epoch"] + 3

    assert main(["--resume", f"--out={out}", f"--trainer.max_epochs={epochs}"]) == 0
    assert "(input)" in capsys.readouterr().out
    assert {path.name for path in out.iterdir()} >= FILES and list(out.glob("wandb/offline-run-*/*.wandb"))
    assert read_checkpoint(out / "last.ckpt")["global_step"] == 2 * epochs
    metrics = pd.read_csv(out / "metrics.csv")
    assert list(metrics.dropna(subset="train/loss")["step"]) == list(range(2 * epochs))
    assert {"val/cd", "val/input_cd", "val/f_score", "test/cd"} <= set(metrics)
    assert any(column.startswith("val/stage/") for column in metrics)
    assert yaml.safe_load((out / "config.yaml").read_text())["model"]["attention_modules"] == 2
    for name in ("best.ckpt", "last.ckpt"):
        assert tmp_path.name.encode() not in (out / name).read_bytes()


def test_test_scores_are_the_best_checkpoints_and_a_run_is_not_overwritten(corn_folder, tmp_path, capsys):
    assert fit(corn_folder, tmp_path, *TINY, "--trainer.max_epochs=3") == 0
    assert torch.tensor(1e-30) * 1e-10 > 0, "denormals are still flushed, which crashes SciPy's k-d tree"
    best = evaluate(tmp_path / "best.ckpt", corn_folder / "val", device="cpu").loc["all", "cd"]
    assert best == pytest.approx(pd.read_csv(tmp_path / "metrics.csv")["val/cd"].min(), rel=1e-4)
    tested = evaluate(tmp_path / "best.ckpt", corn_folder, device="cpu").loc["all", "cd"]
    assert tested == pytest.approx(pd.read_csv(tmp_path / "test_scores.csv")["cd"][0], rel=1e-4)
    before = (tmp_path / "best.ckpt").read_bytes()
    assert fit(corn_folder, tmp_path, *TINY) == 2 and "--overwrite" in capsys.readouterr().err
    assert fit(tmp_path / "absent", tmp_path, *TINY, "--overwrite") == 2
    assert (tmp_path / "best.ckpt").read_bytes() == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["--model.network=grnet", *TINY, "--data.protocol=paper"],
        ["--model.network=pcn", "--model.width=4", "--trainer.max_steps=1"],
        [
            "--model.network=shape_inversion",
            "--model.width=4",
            "--model.inversion_steps=1",
            "--model.inversion_starts=2",
        ],
        ["--model.network=seedformer", "--model.width=4"],
        ["--model.network=pmpnet_pp", "--model.width=4", "--model.target_points=1024"],
        [
            "--model.network=leaf_completer",
            "--model.width=32",
            "--model.depth=1",
            "--data.simulated_plants=4",
        ],
    ],
    ids=lambda arguments: arguments[0].split("=")[1],
)
def test_every_kind_of_network_trains_and_completes(corn_folder, tmp_path, maize, arguments):
    assert fit(corn_folder, tmp_path, *arguments) == 0
    assert pd.read_csv(tmp_path / "test_scores.csv")[["cd", "input_cd"]].notna().all(axis=None)
    whole = plant3d.complete(maize(), model=tmp_path / "best.ckpt")
    assert (~whole.synthetic).sum() == len(maize())


def test_fine_tuning_starts_from_the_checkpoint_and_its_plants_are_never_scored(
    corn_folder, tmp_path, capsys
):
    plants = shutil.copytree(corn_folder / "train" / "complete", tmp_path / "plants")
    assert fit(plants, tmp_path / "run", "--init-from=bundled", "--data.simulated_share=0") == 0
    tuned, bundled = plant3d.load_model(tmp_path / "run" / "best.ckpt"), plant3d.load_model()
    change = max((a - b).abs().max() for a, b in zip(tuned.parameters(), bundled.parameters(), strict=True))
    assert torch.tensor(0) < change < 0.01
    assert evaluate(tmp_path / "run" / "best.ckpt", plants).loc["all", "scans"] == 3  # the test plant's alone
    assert fit(plants, tmp_path / "other", "--init-from=bundled", "--model.width=32") == 2
    assert "do not fit" in capsys.readouterr().err


def test_a_diverged_run_says_so(corn_folder, tmp_path, capsys):
    assert fit(corn_folder, tmp_path, *TINY, "--model.lr=1e30", "--trainer.max_epochs=3") == 2
    assert "Lower --model.lr" in capsys.readouterr().err


def test_minutes_end_a_run_and_are_not_granted_again_on_resuming(brief_flags, tmp_path):
    flags = [flag for flag in brief_flags if "max_epochs" not in flag]
    assert (
        main(["--task=corn_completion", "--preset=small", *flags, "--minutes=0.015", f"--out={tmp_path}"])
        == 0
    )
    first = json.loads((tmp_path / "summary.json").read_text())
    assert first["training_minutes"] >= 0.015 and first["steps"] > 0
    assert main(["--resume", str(tmp_path)]) == 0
    assert json.loads((tmp_path / "summary.json").read_text()) == first


def test_two_runs_cannot_write_to_one_folder(corn_folder, tmp_path, capsys):
    with FileLock(tmp_path / ".lock"):
        assert fit(corn_folder, tmp_path, *TINY) == 2
    assert "Another run" in capsys.readouterr().err


def test_a_resumed_run_trains_as_its_record_says(corn_folder, tmp_path, capsys):
    assert fit(corn_folder, tmp_path, *TINY, "--model.lr=0.01", "--model.lr_schedule=constant") == 0
    resume = ["--resume", str(tmp_path), "--trainer.max_epochs=2"]
    assert main([*resume, "--seed=1"]) == 2 and "--seed" in capsys.readouterr().err
    assert main([*resume, "--model.lr=0.0005", "--data.batch_size=4"]) == 0
    (optimizer,) = read_checkpoint(tmp_path / "last.ckpt")["optimizer_states"]
    assert {group["lr"] for group in optimizer["param_groups"]} == {0.0005}
    assert json.loads((tmp_path / "summary.json").read_text())["samples"] == 8


def test_wandb_learns_of_a_crash_and_may_resume_offline(corn_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    ends, finish = [], wandb.finish
    monkeypatch.setattr(
        wandb,
        "finish",
        lambda exit_code: (ends.append((exit_code, wandb.run.settings.resume)), finish(exit_code)),
    )
    assert fit(corn_folder, tmp_path / "crashed", *TINY, "--model.lr=1e30", "--trainer.max_epochs=3") == 2
    assert fit(corn_folder, tmp_path / "finished", *TINY) == 0
    assert ends == [(1, "allow"), (0, "allow")]


def test_overwriting_spares_inputs_and_the_users_files(corn_folder, tmp_path, tiny_checkpoint, capsys):
    (tmp_path / "metrics.csv").write_text("mine")
    assert fit(corn_folder, tmp_path, *TINY, "--overwrite") == 2
    (tmp_path / "config.yaml").write_text("{task: corn_completion, run_id: earlier}")
    shutil.copy(tiny_checkpoint, tmp_path / "best.ckpt")
    assert fit(corn_folder, tmp_path, f"--init-from={tmp_path}/best.ckpt", "--overwrite") == 2
    assert "its own input" in capsys.readouterr().err
    assert (tmp_path / "metrics.csv").read_text() == "mine" and (tmp_path / "best.ckpt").exists()


def test_one_odd_plant_does_not_block_training_but_a_wrong_up_axis_does(maize, tmp_path, capsys, caplog):
    for seed in range(4):
        xyz = maize(0.8, seed).xyz
        plant3d.write(plant3d.Cloud(xyz if seed else xyz[:, [1, 2, 0]]), tmp_path / "plants" / f"{seed}.laz")
    assert fit(tmp_path / "plants", tmp_path / "wrong", *TINY, "--data.up=y") == 2
    assert "--data.up" in capsys.readouterr().err
    assert fit(tmp_path / "plants", tmp_path / "run", *TINY) == 0 and "0.laz" in caplog.text


OWN_NETWORK = """
from pytorch_lightning import Callback
from torch import nn


class Net(nn.Module):
    def __init__(self, hidden=4, sizes=(1, 2)):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, hidden), nn.Linear(hidden, 3))

    def forward(self, points):
        return self.layers(points)


class Says(Callback):
    def __init__(self, word: str):
        self.word = word

    def on_train_end(self, trainer, module):
        print(self.word)
"""


def test_a_users_network_callback_and_logger_by_their_paths(corn_folder, tmp_path, monkeypatch, capsys):
    (tmp_path / "users_own.py").write_text(OWN_NETWORK)
    monkeypatch.syspath_prepend(tmp_path)
    own = ["--model.network=users_own.Net", "--model.hidden=5", "--trainer.callbacks+=users_own.Says"]
    own += [
        "--trainer.callbacks.word=hello",
        "--trainer.logger=CSVLogger",
        f"--trainer.logger.save_dir={tmp_path}",
    ]
    out = tmp_path / "run"
    assert fit(corn_folder, out, *own) == 0 and "hello" in capsys.readouterr().out
    logged = yaml.unsafe_load(next(tmp_path.glob("lightning_logs/*/hparams.yaml")).read_text())
    assert (logged["hidden"], logged["data.batch_size"]) == (5, 2)
    assert main(["--resume", str(out), "--trainer.max_epochs=2"]) == 0
    assert fit(corn_folder, tmp_path / "tuned", f"--init-from={out}/best.ckpt") == 2
    assert fit(corn_folder, tmp_path / "tuned", f"--init-from={out}/best.ckpt", own[0]) == 0
    assert fit(corn_folder, tmp_path / "other", own[0], "--model.width=3") == 2
    assert "would ignore --model.width" in capsys.readouterr().err
    complete = [
        "complete",
        str(corn_folder / "val" / "partial"),
        f"--out={tmp_path}/done",
        f"--checkpoint={out}/best.ckpt",
    ]
    assert cli.main(complete) == 2 and cli.main([*complete, "--network=users_own.Net"]) == 0


def test_an_online_run_logs_its_best_checkpoint(tiny_checkpoint):
    logged = []
    for offline in (True, False):
        run = SimpleNamespace(
            id="a", offline=offline, disabled=False, log_artifact=lambda a, aliases: logged.append(a)
        )
        log_checkpoint(SimpleNamespace(experiment=run), tiny_checkpoint, {"val/cd": 1.0})
    (artifact,) = logged
    assert (artifact.type, list(artifact.manifest.entries)) == ("model", [tiny_checkpoint.name])
