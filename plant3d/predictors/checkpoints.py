"""The one way checkpoints are opened."""

import functools
import pkgutil
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from plant3d.errors import InputError
from plant3d.io import atomic_path

FORMAT_VERSION = 1
WEIGHTS = Path(__file__).parents[1] / "weights"
PREDICTORS = {  # by module and class, so that a job imports only its own
    "corn_completion": "corn_completion:CornPredictor",
    "corn_organs": "corn_organs:OrganPredictor",
    "citrus_lai": "lai:LaiPredictor",
    "citrus_detection": "citrus_detection:CrownDetector",
    "wheat_detection": "wheat_detection:LeafDetector",
    "wheat_reconstruction": "wheat_reconstruction:wheat_predictor",
}


def build_predictor(task: str, recipe: dict[str, Any]) -> Any:
    """A task's predictor with fresh weights."""
    return pkgutil.resolve_name(f"plant3d.predictors.{PREDICTORS[task]}")(**recipe)


def locate(source: str | Path, task: str) -> Path:
    """A checkpoint's path; `bundled` means the task's own model."""
    return WEIGHTS / f"{task}.ckpt" if source == "bundled" else Path(source)


def read_checkpoint(path: str | Path, task: str | None = None) -> dict[str, Any]:
    """A checkpoint's contents, on the CPU. Only tensors and plain values load, so no code in the file runs."""
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Give a checkpoint, such as a run's best.ckpt.")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch reports damage through many unrelated types
        raise InputError(
            f"{path} is damaged, or holds more than tensors and plain values. Give a checkpoint written by plant3d."
        ) from error
    check_checkpoint(checkpoint, str(path), task)
    return checkpoint


def check_checkpoint(checkpoint: Any, name: str, task: str | None = None) -> None:
    """Refuse what this release cannot use, or what belongs to another task than the one named."""
    needed = {"task", "format_version", "predictor", "state_dict"}
    if not isinstance(checkpoint, dict) or not needed <= checkpoint.keys():
        raise InputError(f"{name} is not a plant3d checkpoint. Give one written by `python -m plant3d.fit`.")
    if checkpoint["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{name} has format version {checkpoint['format_version']}. Upgrade plant3d to open it."
        )
    if checkpoint["task"] not in ([task] if task else list(PREDICTORS)):
        wanted = task or " or ".join(PREDICTORS)
        raise InputError(f"{name} is a model for {checkpoint['task']}. Give one for {wanted}.")


def write_checkpoint(
    predictor: torch.nn.Module, task: str, recipe: dict[str, Any], seen: Sequence[str], path: Path
) -> None:
    """Store a predictor that was fitted without Lightning, as its task would."""
    checkpoint = {
        "task": task,
        "format_version": FORMAT_VERSION,
        "predictor": recipe,
        "hyper_parameters": {"network": recipe["network"], **recipe["network_settings"]},
        "state_dict": {f"predictor.{name}": value.cpu() for name, value in predictor.state_dict().items()},
        "seen_plants": list(seen),
        "pytorch-lightning_version": version("pytorch-lightning"),
    }
    save_checkpoint(checkpoint, path)


def save_checkpoint(checkpoint: dict[str, Any], path: Path, overwrite: bool = False) -> None:
    with atomic_path(path, overwrite) as temporary, temporary.open("wb") as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:  # on a full disk, closing the archive fails too, and hides the cause
            raise error.__context__ or error from None


def load_model(source: str | Path = "bundled", task: str = "corn_completion", device: str = "cpu") -> Any:
    """A checkpoint's predictor, ready for use and free of Lightning.

    Args:
        source: A checkpoint's path, or `bundled`.
        task: The task that it must have been trained for.
        device: A torch device, or `auto` for CUDA where there is one.
    """
    path = locate(source, task)
    checkpoint = read_checkpoint(path, task)
    try:
        predictor = build_predictor(task, checkpoint["predictor"])
        predictor.load_state_dict(
            {k.removeprefix("predictor."): v for k, v in checkpoint["state_dict"].items()}
        )
    except (RuntimeError, TypeError, LookupError, InputError) as error:
        raise InputError(
            f"The weights in {path} do not fit its own settings. Use an unedited copy."
        ) from error
    return predictor.to(choose_device(device)).eval()


def own_or_bundled(
    checkpoints: Sequence[str | Path], defaults: dict[str, str | Path], device: str
) -> list[Any]:
    """A predictor for each task in `defaults`, in their order: from the checkpoint of that task, if there is one."""
    given: dict[str, str | Path] = {}
    for path in (path for path in checkpoints if path != "bundled"):
        task = read_checkpoint(path)["task"]
        if task in given or task not in defaults:
            raise InputError(
                f"{path} is a model for {task}, and would not be used. "
                f"Give at most one --checkpoint each for {' and '.join(defaults)}."
            )
        given[task] = path
    return [
        bundled_model(task, device) if source == "bundled" else load_model(source, task, device)
        for task, source in (defaults | given).items()
    ]


@functools.cache
def bundled_model(task: str, device: str) -> Any:
    """The task's own model, loaded once."""
    return load_model("bundled", task, device)


def choose_device(name: str) -> torch.device:
    """The named device, if this machine has it; `auto` is CUDA or else the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"This machine has no device {name!r}. Use --device cpu.") from error
