import sys
from pathlib import Path

import pytest
import torch

from plant3d.models.completion.grnet import GRNet


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])


def test_the_table_has_every_section(monkeypatch, tmp_path, capsys):
    from benchmarks.__main__ import main

    monkeypatch.setenv("PLANT3D_CACHE", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["benchmarks", "--quick", "--repeats", "1"])
    main()
    rows = capsys.readouterr().out.splitlines()
    for work in ("Chamfer", "Attention", "Training step", "Waiting for data"):
        assert any(row.startswith(f"| {work}") and row.endswith(("met |", "missed |")) for row in rows)
    assert all(("not yet run on a GPU" in row) != torch.cuda.is_available() for row in rows if "CUDA" in row)


@pytest.mark.parametrize("chamfer", ["matrix_chamfer", "chunked_chamfer"])
def test_the_textbook_network_computes_the_same_loss(chamfer):
    from benchmarks import clouds, textbook

    torch.manual_seed(0)
    network = GRNet(width=2, input_points=64, coarse_points=64, target_points=256, grid_bias=-3.0).eval()
    partial, complete = clouds.cloud_pair("plant", 2, 256, "cpu")
    expected = network.losses(partial[:, :64], complete, 0)["loss"]
    actual = textbook.grnet_loss(network, partial[:, :64], complete, getattr(textbook, chamfer))
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=0)


def test_the_grid_rows_for_cuda_run():
    from benchmarks import kernels

    for _, work in kernels.grid_work(torch.rand(1, 50, 3) - 0.5):
        _, gradient = work()
        assert gradient.any()
