import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import plant3d
from plant3d.predictors.checkpoints import WEIGHTS, read_checkpoint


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


def test_bundled_weights_are_small_and_have_a_card():
    path = WEIGHTS / "corn_completion.ckpt"
    assert path.stat().st_size <= 8e6 and path.with_suffix(".md").is_file()
    assert "optimizer_states" not in read_checkpoint(path)
