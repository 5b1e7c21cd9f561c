"""What can be learned about the Triton kernels without a GPU."""

import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import torch

triton = pytest.importorskip("triton")
pytestmark = pytest.mark.skipif(
    os.environ.get("TRITON_INTERPRET") == "1", reason="starts its own interpreter"
)

MODULES = ["attention", "cubic", "farthest", "grids", "neighbours", "reverse", "tiles"]


def test_the_interpreter_agrees_with_the_references():
    command = [sys.executable, "-m", "pytest", "-q", "-k", "interpreter", "-p", "no:cacheprovider"]
    result = subprocess.run(
        [*command, f"--ignore={__file__}", str(Path(__file__).parent)],
        env=os.environ | {"TRITON_INTERPRET": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


class AbsentGpu:
    """Enough of a driver for Triton to specialise and compile a kernel as it would before a launch."""

    def __init__(self, architecture):
        self.architecture = architecture

    def get_current_target(self):
        return triton.backends.compiler.GPUTarget("cuda", self.architecture, 32)

    def get_current_device(self):
        return f"sm_{self.architecture}"

    def get_current_stream(self, device):
        return 0


def start_every_kernel(kernels, batch, size, side, half):
    """Call each launcher with tensors that have shapes and types but no memory."""

    def empty(*shape, dtype=torch.float32):
        return torch.empty(batch, *shape, dtype=dtype, device="meta")

    points, lengths, grid = empty(size, 3), empty(dtype=torch.int64), empty(side, side, side)
    kernels["grids"].spread(points, lengths, side, count=batch == 1)
    kernels["grids"].spread_backward(grid, points, lengths, side)
    for cells, count in ((None, (side - 1) ** 3), (empty(size, dtype=torch.int64), size)):
        kernels["reverse"].reverse(grid, cells, 1e-6, empty(count, 3), empty(count, dtype=torch.bool))
        kernels["reverse"].reverse_backward(empty(count, 3), grid, cells, 1e-6)
    sampled = kernels["cubic"].sample(points, empty(side, side, side, min(size, 32), dtype=half))
    kernels["cubic"].sample_backward(sampled, points, side)
    kernels["farthest"].sample(empty(3, size), empty(size), empty(size, dtype=torch.int64))
    tiles = kernels["tiles"].cut(points, lengths, sort=True)
    kernels["tiles"].cut(points, lengths, sort=False)
    for k in {1, min(size, 64)}:
        found = empty(size, k), empty(size, k, dtype=torch.int64)
        kernels["neighbours"].search(tiles, tiles, *found)
    kernels["neighbours"].search_backward(found[0], points, points, *found)
    scores = empty(min(size, 2048), size)
    kernels["attention"].weigh(scores, empty(size), half)
    kernels["attention"].weigh_backward(scores, scores, empty(size), empty(size), half)


@pytest.mark.parametrize(
    ("architecture", "batch", "size", "side", "half"),
    [
        (80, 32, 16384, 128, torch.float16),
        (90, 32, 16384, 128, torch.bfloat16),
        (80, 1, 1, 2, torch.float32),  # Triton turns arguments that equal 1 into constants
    ],
)
def test_every_kernel_compiles_and_fits(monkeypatch, tmp_path, architecture, batch, size, side, half):
    kernels = {name: import_module(f"plant3d.ops.{name}_triton") for name in MODULES}
    built = []

    def compile_only(kernel, grid):
        assert 0 < grid[0] < 2**31
        return lambda *arguments, **options: built.append(kernel.warmup(*arguments, grid=grid, **options))

    monkeypatch.setattr(triton.runtime.driver, "_active", AbsentGpu(architecture))
    monkeypatch.setattr(triton.JITFunction, "__getitem__", compile_only)
    start_every_kernel(kernels, batch, size, side, half)

    sources = "".join(Path(module.__file__).read_text("utf-8") for module in kernels.values())
    assert {kernel.name for kernel in built} == set(re.findall(r"\b(?:launch|_start)\(\s*(_\w+),", sources))
    for kernel in built:
        assert f".target sm_{architecture}" in kernel.asm["ptx"]
        assert "tf32" not in kernel.asm["ptx"]
        assert kernel.metadata.shared <= 48 * 1024, kernel.name
        (tmp_path / "kernel.cubin").write_bytes(kernel.asm["cubin"])
        usage = subprocess.check_output(
            [triton.knobs.nvidia.cuobjdump.path, "-res-usage", tmp_path / "kernel.cubin"]
        )
        registers, spilled = map(int, re.search(rb"REG:(\d+) STACK:(\d+)", usage).groups())
        print(kernel.name, f"registers {registers}, spilled {spilled}, shared {kernel.metadata.shared}")
        assert spilled == 0, kernel.name
        assert registers * 32 * kernel.metadata.num_warps <= 65536, kernel.name
