"""Runs plant3d's own `chamfer_distance(backend="pytorch3d")` in an interpreter that has PyTorch3D.

conda-forge's build comes with Python 3.9 and torch 2.0, too old to import plant3d. So only the modules on
that path are loaded, with their annotations left unevaluated, and the native search is left out.
"""

import __future__

import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import torch

package, folder = map(Path, sys.argv[1:])
sys.modules["plant3d.ops.neighbours"] = SimpleNamespace(mutual_nearest=None)
for name in ("errors", "ops.batches", "ops.chamfer_pytorch3d", "ops.chamfer"):
    source = package / f"{name.replace('.', '/')}.py"
    module = sys.modules[f"plant3d.{name}"] = ModuleType(f"plant3d.{name}")
    exec(
        compile(source.read_text("utf-8"), source, "exec", __future__.annotations.compiler_flag), vars(module)
    )

given = np.load(folder / "in.npz")
a, b = (torch.tensor(given[name], requires_grad=True) for name in "ab")
for squared in (True, False):
    with module.chamfer_backend("pytorch3d"):
        value = module.chamfer_distance(a, b, *torch.tensor(given["lengths"]), squared=squared)
    np.savez(
        folder / f"{squared}.npz", *(t.detach().numpy() for t in (value, *torch.autograd.grad(value, (a, b))))
    )
