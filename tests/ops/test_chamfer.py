import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from plant3d import InputError, ops
from plant3d.ops import chamfer

LENGTHS = [30, 11], [17, 45]


def chamfer_loop(a, b, squared):
    """Eq. 7, or with roots and averaged directions CD-L1."""
    total = 0
    for sample in range(len(a)):
        clouds = a[sample, : LENGTHS[0][sample]], b[sample, : LENGTHS[1][sample]]
        for source, target in (clouds, clouds[::-1]):
            squares = torch.stack([(target - point).square().sum(1).min() for point in source])
            total = total + (squares.mean() if squared else squares.sqrt().mean() / 2)
    return total / len(a)


def clouds():
    return torch.rand(2, 30, 3), torch.rand(2, 45, 3)


def ragged_chamfer(a, b, squared, backend="native"):
    return ops.chamfer_distance(a, b, *map(torch.tensor, LENGTHS), squared=squared, backend=backend)


@pytest.mark.parametrize("squared", [True, False])
@pytest.mark.parametrize("backend", ["native", "pytorch3d"])
def test_chamfer_follows_the_equation(agree, squared, backend):
    if backend == "pytorch3d":
        pytest.importorskip("pytorch3d")
    agree(
        lambda a, b: ragged_chamfer(a, b, squared, backend),
        lambda a, b: chamfer_loop(a, b, squared),
        *clouds(),
    )


@pytest.mark.skipif("PYTORCH3D_PYTHON" not in os.environ, reason="PYTORCH3D_PYTHON names no interpreter")
def test_pytorch3d_in_another_interpreter_equals_native(tmp_path):
    a, b = (cloud.requires_grad_() for cloud in clouds())
    np.savez(tmp_path / "in.npz", a=a.detach().numpy(), b=b.detach().numpy(), lengths=LENGTHS)
    script = Path(__file__).with_name("run_pytorch3d_backend.py")
    subprocess.run(
        [os.environ["PYTORCH3D_PYTHON"], script, Path(chamfer.__file__).parents[1], tmp_path], check=True
    )
    for squared in (True, False):
        value = ragged_chamfer(a, b, squared)
        with np.load(tmp_path / f"{squared}.npz") as theirs:
            for actual, name in zip([value, *torch.autograd.grad(value, (a, b))], theirs, strict=True):
                torch.testing.assert_close(actual, torch.from_numpy(theirs[name]), rtol=1e-5, atol=1e-8)


def test_the_root_has_a_finite_gradient_at_zero(device):
    a = torch.rand(1, 10, 3, device=device, requires_grad=True)
    value = ops.chamfer_distance(a, a.detach(), squared=False, backend="native")
    value.backward()
    assert value == 0
    assert not a.grad.any()


def test_padding_may_hold_anything_but_a_real_nan_shows(device):
    a, b = (cloud.to(device) for cloud in clouds())
    expected = ragged_chamfer(a, b, True)
    a[1, 11:] = torch.nan
    value = ragged_chamfer(a.requires_grad_(), b.requires_grad_(), True)
    value.backward()
    assert value == expected
    assert a.grad.isfinite().all() and b.grad.isfinite().all()
    assert not ops.chamfer_distance(a, b, backend="native").isfinite()


def test_f_score_by_hand(device):
    predicted = torch.tensor([[[0, 0, 0.25], [0, 0, 0.5], [9, 9, 9], [4, 0, 0]]], device=device).repeat(
        3, 1, 1
    )
    target = torch.tensor([[[0.0, 0, 0], [5, 5, 5]]], device=device).repeat(3, 1, 1)
    target[2] += 100
    # Only the first point is strictly within 0.5: precision 1/4 or 1/1, and recall 1/2.
    scores = ops.f_score(predicted, target, 0.5, predicted_lengths=torch.tensor([4, 1, 4]))
    torch.testing.assert_close(scores.cpu(), torch.tensor([1 / 3, 2 / 3, 0]))


def test_a_missing_pytorch3d_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(chamfer, "_HAS_PYTORCH3D", False)
    with pytest.raises(InputError, match="pip install"):
        ops.chamfer_distance(*clouds(), backend="pytorch3d")
    with pytest.raises(InputError, match="pip install"), ops.chamfer_backend("pytorch3d"):
        pass
    with pytest.raises(InputError, match="auto, native, pytorch3d"):
        ops.chamfer_distance(*clouds(), backend="fast")
    assert chamfer.resolve_backend("auto", torch.device("cuda")) == "native"


def test_which_backend_is_chosen(monkeypatch):
    monkeypatch.setattr(chamfer, "_HAS_PYTORCH3D", True)

    def choices(backend="auto"):
        return [chamfer.resolve_backend(backend, torch.device(name)) for name in ("cpu", "cuda")]

    with ops.chamfer_backend("pytorch3d"):
        assert choices() == ["pytorch3d", "pytorch3d"]
        assert choices("native") == ["native", "native"]
    with pytest.raises(KeyError), ops.chamfer_backend("native"):
        assert choices() == ["native", "native"]
        raise KeyError
    assert choices() == ["native", "pytorch3d"]


@pytest.mark.parametrize("lengths", [[0, 5], [5, 6], [-1, 5]])
@pytest.mark.parametrize(
    ("op", "name"), [("chamfer_distance", "b"), ("f_score", "target"), ("gridding_loss", "target")]
)
def test_lengths_of_nothing_or_beyond_the_cloud_are_refused(op, name, lengths):
    with pytest.raises(ValueError, match="from 1 to the cloud's 5"):
        getattr(ops, op)(
            torch.rand(2, 9, 3), torch.rand(2, 5, 3), **{f"{name}_lengths": torch.tensor(lengths)}
        )
