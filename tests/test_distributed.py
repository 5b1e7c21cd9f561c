"""Two CPU processes, started by torchrun or with the variables that srun sets."""

import os
import shutil
import socket
import subprocess
import sys

import pandas as pd
import pytest

from plant3d.pipelines import evaluate
from plant3d.predictors.checkpoints import read_checkpoint
from plant3d.processes import launched_place

BRIEF = ["--preset=small", "--trainer.accelerator=cpu", "--data.num_workers=0", "--data.batch_size=2"]
SCORES = {
    "corn_completion": ["scans", "cd", "f_score", "raw_cd"],
    "corn_organs": ["scans", "iou_error"],
    "citrus_lai": ["scans", "mae", "r2", "lai_high"],
    "citrus_detection": ["scans", "boxes", "map50", "f1"],
    "wheat_detection": ["scans", "boxes", "map50"],
    "wheat_reconstruction": ["scans", "cd", "r_precision", "inception_score"],
}
DETECTOR = ["--model.image_size=64", "--data.samples_per_epoch=8", "--trainer.max_epochs=1"]
OTHERS = {  # the fixture with each task's data, and its flags
    "citrus_lai": (
        "tree_folder",
        ["--model.width=4", "--data.samples_per_epoch=8", "--trainer.max_epochs=1"],
    ),
    "citrus_detection": ("crown_folder", ["--init-from=bundled", *DETECTOR]),
    "wheat_detection": ("leaf_folder", ["--model.width=2", *DETECTOR]),
    "wheat_reconstruction": (
        "wheat_folder",
        ["--model.width=2", "--model.image_size=32", "--data.samples_per_epoch=56"],
    ),
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def torchrun(folder, *arguments, **environment):
    launcher = ["torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port"]
    command = [sys.executable, "-m", *launcher, free_port(), "-m", *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, timeout=400
    )


def assert_scores_are_those_of_one_process(run, data, task):
    together = pd.read_csv(run / "test_scores.csv").iloc[0]
    alone = evaluate(run / "best.ckpt", data, device="cpu").loc["all"]
    assert together["scans"] % 2 == 1
    assert list(together[SCORES[task]]) == pytest.approx(list(alone[SCORES[task]]), rel=1e-4)


def test_a_gan_trains_under_torchrun_with_one_cache_and_one_folder(tmp_path):
    network = ["network=shape_inversion", "width=4", "inversion_steps=0", "inversion_starts=2"]
    done = torchrun(
        tmp_path,
        *("plant3d.fit", "--task=corn_completion", *BRIEF, *(f"--model.{setting}" for setting in network)),
        *(
            "--data.simulated_plants=4",
            "--data.samples_per_epoch=28",
            "--trainer.max_epochs=1",
            "--minutes=9",
        ),
        PLANT3D_CACHE=str(tmp_path / "cache"),
        WANDB_MODE="offline",
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Preset small") == done.stdout.count("Scores on") == 1
    (run,), (cache,) = (tmp_path / "runs" / "corn_completion").iterdir(), (tmp_path / "cache").iterdir()
    assert len(list(run.glob("wandb/offline-run-*"))) == 1
    assert read_checkpoint(run / "last.ckpt")["global_step"] == 28 / (2 * 2)
    assert_scores_are_those_of_one_process(run, cache, "corn_completion")


@pytest.mark.parametrize("task", SCORES)
def test_each_task_trains_on_two_slurm_nodes(task, tmp_path, corn_folder, brief_flags, request):
    job = {
        "NTASKS": 2,
        "STEP_NUM_TASKS": 2,
        "STEP_NUM_NODES": 2,
        "NTASKS_PER_NODE": 1,
        "LOCALID": 0,
        "JOB_ID": 1,
    }
    shared = os.environ | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "OMP_NUM_THREADS": "1"}
    organs = [*brief_flags[4:], "--model.tokens=32", "--data.simulated_share=0"]
    fixture, own = OTHERS.get(task, ("corn_folder", organs if task == "corn_organs" else brief_flags))
    data = request.getfixturevalue(fixture)
    flags = [f"--task={task}", *BRIEF, *own, f"--data.root={data}"]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "plant3d.fit", *flags, f"--out={tmp_path / str(rank)}"],
            env=shared | {f"SLURM_{k}": str(v) for k, v in (job | {"PROCID": rank, "NODEID": rank}).items()},
        )
        for rank in (0, 1)
    ]
    try:
        assert [process.wait(400) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    assert not (tmp_path / "1").exists()
    assert_scores_are_those_of_one_process(tmp_path / "0", data, task)


def test_torchrun_shares_out_files_and_a_bad_one_stops_no_other(tmp_path, corn_folder):
    scans = shutil.copytree(corn_folder / "test" / "partial", tmp_path / "scans")
    (scans / "a_broken.laz").write_text("not a cloud")
    done = torchrun(tmp_path, "plant3d", "complete", scans, "--out", "done")
    # A file that both processes took would be a second failure, since nothing is overwritten.
    assert done.returncode != 0 and done.stdout.count("Completed 3 of 4") == 1
    assert done.stderr.count("a_broken.laz") == 1 and len(list((tmp_path / "done").glob("[!.]*"))) == 3


@pytest.mark.parametrize(
    "environment",
    [
        {"RANK": "1", "WORLD_SIZE": "4"},
        {"SLURM_NTASKS": "4", "SLURM_PROCID": "0"},
        {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "1"},
    ],
    ids=["stray variables", "batch script", "interactive shell"],
)
def test_a_lone_process_knows_that_it_is_alone(environment, monkeypatch):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert launched_place() is None
