import os
from contextlib import nullcontext

import pytest
import torch

from plant3d import ops

# Triton reads this when it is imported, so test_kernels.py runs the other files again in a second process.
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
PATHS = ["interpreter"] if INTERPRETED else ["torch", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(autouse=True)
def interpreter_quirks(monkeypatch):
    if INTERPRETED:
        # Triton 3.6's interpreter calls int() on one-element arrays, which NumPy 2.4 refuses.
        from triton.runtime import interpreter

        original = interpreter._patch_lang_tensor

        def patch_tensor(tensor, scope):
            original(tensor, scope)
            scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

        monkeypatch.setattr(interpreter, "_patch_lang_tensor", patch_tensor)


@pytest.fixture(params=PATHS)
def device(request):
    """Runs a test on each of the ops' paths, and gives the device for its tensors."""
    torch.manual_seed(0)
    with ops.torch_path() if request.param == "torch" else nullcontext():
        yield "cuda" if request.param == "cuda" else "cpu"


@pytest.fixture
def agree(device):
    """Checks an op's values and gradients on the device against a reference run in float64 on the CPU."""

    def check(op, reference, *inputs, tolerance=2e-5):
        ours = [tensor.to(device).clone().requires_grad_() for tensor in inputs]
        theirs = [tensor.double().requires_grad_() for tensor in inputs]
        result, expected = op(*ours), reference(*theirs)
        weights = torch.randn(expected.shape).to(result.dtype)
        pairs = zip(
            [result, *torch.autograd.grad(result, ours, weights.to(device))],
            [expected, *torch.autograd.grad(expected, theirs, weights.double())],
            strict=True,
        )
        for actual, wanted in pairs:
            assert wanted.abs().max() > 0
            limit = tolerance * wanted.abs().max().item()
            torch.testing.assert_close(actual.cpu().double(), wanted, rtol=0, atol=limit)

    return check
