"""GPUs that are present but cannot be used, imitated on any machine."""

import shutil

import pytest
import torch
from pytorch_lightning import Callback

from plant3d import devices
from plant3d.errors import InputError
from plant3d.metrics.scans import ScanScores
from plant3d.ops import dispatch
from plant3d.training.runs import train
from plant3d.training.settings import parse_run


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


def test_a_gpu_without_kernels_is_passed_over_with_the_reason(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(
        torch, "ones", failing(RuntimeError("CUDA error: no kernel image is available\nand more"))
    )
    assert not devices.cuda_usable.__wrapped__()
    assert "(CUDA error: no kernel image is available). Using the CPU" in caplog.text


def test_a_cpu_build_beside_a_gpu_is_pointed_out(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert not devices.cuda_usable.__wrapped__() and "CPU build" in caplog.text


def test_triton_that_cannot_build_is_tried_once(monkeypatch, caplog):
    launcher = pytest.importorskip("plant3d.ops.launch_triton")
    monkeypatch.setattr(dispatch, "_triton_tried", {})
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: type("Card", (), {"major": 9}))
    monkeypatch.setattr(launcher, "launch_once", failing(OSError("Python.h: No such file")))
    assert not any(dispatch._triton_runs_on(torch.device("cuda:0")) for _ in range(2))
    assert caplog.text.count("Python.h") == 1


class SmallCard(Callback):
    def __init__(self, most):
        self.most, self.sizes = most, []

    def on_train_batch_start(self, trainer, module, batch, number):
        if len(batch[0]) > self.most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        self.sizes.append(len(batch[0]))


def test_a_batch_that_does_not_fit_is_taken_in_parts(brief_flags, tmp_path, caplog):
    flags = [
        "--task=corn_completion",
        "--preset=small",
        *brief_flags,
        "--data.batch_size=8",
        "--data.samples_per_epoch=8",
    ]
    train(parse_run([*flags, f"--out={tmp_path / 'run'}"]), [card := SmallCard(3)])
    assert card.sizes == [2] * 4 and "batch of 8 in 4 parts" in caplog.text
    assert torch.load(tmp_path / "run/last.ckpt")["global_step"] == 1
    assert parse_run([f"--resume={tmp_path / 'run'}"]).config["data"]["batch_size"] == 8
    with pytest.raises(InputError, match="memory ran out even in the smallest"):
        train(parse_run([*flags, f"--out={tmp_path / 'other'}"]), [SmallCard(1)])


@pytest.mark.parametrize(
    ("accelerator", "precision"),
    [("cpu", "bf16-mixed"), pytest.param("cuda", "16-mixed", marks=pytest.mark.gpu)],
)
def test_gradients_can_be_clipped_in_mixed_precision(brief_flags, tmp_path, accelerator, precision):
    trainer = {"accelerator": accelerator, "precision": precision, "gradient_clip_val": 1}
    flags = [*brief_flags, "--model.optimizer=adam", *(f"--trainer.{k}={v}" for k, v in trainer.items())]
    scores = train(parse_run(["--task=corn_completion", "--preset=small", *flags, f"--out={tmp_path}"]))
    assert scores.loc["all", "cd"] > 0


def test_scores_are_kept_in_float32_which_is_all_that_mps_has():
    (scores := ScanScores(("cd",))).update(0, {"cd": torch.ones(1).double().numpy()[0]})
    assert scores.compute().dtype == torch.float32


def test_exact_products_ignore_reduced_precision(request):
    torch.set_float32_matmul_precision("medium")
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    a, b = torch.rand(2, 256, 256)
    torch.testing.assert_close(
        devices.exact_product(a, b).double(), a.double() @ b.double(), rtol=1e-6, atol=0
    )
