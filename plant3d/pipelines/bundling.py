"""`plant3d bundle`: a run's checkpoint as a small file to share or to ship."""

from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from plant3d.errors import InputError
from plant3d.predictors.checkpoints import PREFIX, read_checkpoint, save_checkpoint

Precision = Literal[32, 16, 8]
KEPT = ("task", "format_version", "predictor", "hyper_parameters", "seen_plants", "pytorch-lightning_version")
COUNTS = ("epoch", "global_step")
LARGE_MATRIX = 2**18  # numbers; 8 bits save little in a smaller one, and cost as much accuracy


def bundle(
    source: str | Path,
    out: str | Path,
    *,
    precision: Precision = 32,
    threshold: float | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a checkpoint without its optimiser's state. It opens wherever the original does, but cannot be resumed.

    Args:
        source: A checkpoint, or a run's folder for its `best.ckpt`.
        out: The file to write.
        precision: Bits for the weight matrices. With 8, only the large fully connected ones get so few.
        threshold: A detector's lowest score to report, in place of the one that validation set.
    """
    source, out = Path(source, "best.ckpt") if Path(source).is_dir() else Path(source), Path(out)
    checkpoint = read_checkpoint(source)
    if precision not in (32, 16, 8):
        raise InputError(f"--precision must be 32, 16 or 8, not {precision}.")
    if out.exists() and out.samefile(source):
        raise InputError(f"The bundle would replace its own input {source}. Choose another --out.")
    if out.exists() and overwrite:
        read_checkpoint(out)  # nothing else may be replaced
    state = {name: _narrowed(name, value, precision) for name, value in checkpoint["state_dict"].items()}
    if threshold is not None:
        if f"{PREFIX}threshold" not in state or not 0 < threshold < 1:
            raise InputError("--threshold is for detectors, and must be between 0 and 1.")
        state[f"{PREFIX}threshold"] = torch.tensor(threshold)
    kept = {name: checkpoint[name] for name in (*KEPT, *COUNTS) if name in checkpoint}
    save_checkpoint(kept | {"state_dict": state}, out, overwrite)
    return out


def _narrowed(name: str, value: Tensor, precision: Precision) -> Tensor:
    """Vectors and buffers, such as variances and anchors, are small and need their digits."""
    if precision == 32 or not (
        value.is_floating_point() and value.ndim > 1 and "weight" in name.rpartition(".")[2]
    ):
        return value.clone()
    dtype = (
        torch.float8_e4m3fn
        if precision == 8 and value.ndim == 2 and value.numel() > LARGE_MATRIX
        else torch.half
    )
    return (
        value.to(dtype, copy=True) if value.float().abs().max() <= torch.finfo(dtype).max else value.clone()
    )
