import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import plant3d
from plant3d.cli import main
from plant3d.pipelines import bundle
from plant3d.predictors.checkpoints import WEIGHTS, read_checkpoint
from plant3d.training.task_plans import TASKS


class RunsCode:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_the_format_1_checkpoint_still_predicts_what_it_did(tiny_checkpoint):
    stored = json.loads(tiny_checkpoint.with_suffix(".json").read_text())
    with torch.no_grad():
        output = plant3d.load_model(tiny_checkpoint).network(torch.tensor([stored["input"]]))[0]
    np.testing.assert_allclose(output, stored["output"], atol=1e-4)


def test_checkpoints_open_in_a_fresh_interpreter_and_predicting_needs_no_lightning(
    tiny_checkpoint, corn_folder, tmp_path
):
    program = f"""
import sys, plant3d
cloud = plant3d.read({str(corn_folder / "test" / "partial" / "sim_0000__tips.laz")!r})
light = plant3d.complete(cloud, model={str(tiny_checkpoint)!r})
assert not {{"pytorch_lightning", "wandb", "matplotlib"}} & set(sys.modules)
from plant3d.tasks import CornCompletion
whole = plant3d.complete(cloud, model=CornCompletion.load_from_checkpoint({str(tiny_checkpoint)!r}))
print(len(whole) > len(cloud), abs(whole.xyz - light.xyz).max() < 1e-4)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["True", "True"], done.stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"task": "citrus_lai"}, "a model for citrus_lai"),
        ({"format_version": 99}, "Upgrade plant3d"),
        ({"state_dict": {}}, "do not fit"),
    ],
)
def test_unusable_checkpoints_name_their_cause(tiny_checkpoint, tmp_path, change, cause):
    torch.save(read_checkpoint(tiny_checkpoint) | change, tmp_path / "changed.ckpt")
    with pytest.raises(plant3d.InputError, match=cause):
        plant3d.load_model(tmp_path / "changed.ckpt")


def test_other_files_are_refused_and_no_code_runs(tiny_checkpoint, tmp_path):
    torch.save({"state_dict": RunsCode(tmp_path / "ran")}, tmp_path / "code.ckpt")
    torch.save({"state_dict": {}}, tmp_path / "foreign.ckpt")
    (tmp_path / "cut.ckpt").write_bytes(tiny_checkpoint.read_bytes()[:5000])
    for name in ("code.ckpt", "foreign.ckpt", "cut.ckpt", "absent.ckpt"):
        with pytest.raises(plant3d.InputError, match=name):
            plant3d.load_model(tmp_path / name)
    assert not (tmp_path / "ran").exists()


BUNDLED = sorted(WEIGHTS.glob("*.ckpt"))


@pytest.mark.parametrize("path", BUNDLED, ids=lambda path: path.stem)
def test_every_bundled_file_is_small_has_a_card_and_opens_as_its_task(path):
    checkpoint = read_checkpoint(path)
    card = (WEIGHTS / f"{checkpoint['task']}.md").read_text("utf-8")
    assert path.stat().st_size <= 8e6 and sum(other.stat().st_size for other in BUNDLED) <= 48e6
    assert "optimizer_states" not in checkpoint and "## Training" in card and f"{path.name}" in card
    assert not TASKS[checkpoint["task"]].module.load_from_checkpoint(path).fresh


@pytest.mark.parametrize(("name", "precision"), [("citrus_detection", 16), ("wheat_attngan_points", 8)])
def test_a_bundled_file_can_be_rebuilt_from_full_precision(name, precision, tmp_path):
    shipped = read_checkpoint(WEIGHTS / f"{name}.ckpt")
    full = plant3d.load_model(WEIGHTS / f"{name}.ckpt", shipped["task"]).state_dict()
    run = shipped | {"state_dict": {f"predictor.{k}": v for k, v in full.items()}, "optimizer_states": [full]}
    torch.save(run, tmp_path / "best.ckpt")
    assert main(["bundle", str(tmp_path), f"--out={tmp_path}/small.ckpt", f"--precision={precision}"]) == 0
    assert (tmp_path / "small.ckpt").stat().st_size < 1.01 * (WEIGHTS / f"{name}.ckpt").stat().st_size
    rebuilt = plant3d.load_model(tmp_path / "small.ckpt", shipped["task"]).state_dict()
    assert all(torch.equal(rebuilt[key], value) for key, value in full.items())


def test_a_bundle_takes_a_threshold_and_replaces_no_input(tmp_path):
    path = bundle(WEIGHTS / "citrus_detection.ckpt", tmp_path / "a.ckpt", threshold=0.25)
    assert plant3d.load_model(path, "citrus_detection").threshold == 0.25
    with pytest.raises(plant3d.InputError, match="its own input"):
        bundle(path, path, overwrite=True)
