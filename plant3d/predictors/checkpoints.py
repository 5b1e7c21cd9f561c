"""The one way checkpoints are opened."""

import functools
import os
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import torch
from torch import Tensor, nn

from plant3d.devices import choose_device
from plant3d.errors import InputError
from plant3d.io import atomic_path
from plant3d.io.paths import Checkpoint
from plant3d.models.registry import REGISTRIES, Network
from plant3d.predictors.base import Predictor

if TYPE_CHECKING:
    from plant3d.predictors.corn_completion import CornPredictor
    from plant3d.predictors.corn_organs import OrganPredictor
    from plant3d.predictors.detection import Detector
    from plant3d.predictors.lai import LaiPredictor
    from plant3d.predictors.wheat_reconstruction import WheatPredictor

FORMAT_VERSION = 1
PREFIX = "predictor."
WEIGHTS = Path(__file__).parents[1] / "weights"
PREDICTORS = {  # by module and class, so that a job imports only its own
    "corn_completion": "corn_completion:CornPredictor",
    "corn_organs": "corn_organs:OrganPredictor",
    "citrus_lai": "lai:LaiPredictor",
    "citrus_detection": "citrus_detection:CrownDetector",
    "wheat_detection": "wheat_detection:LeafDetector",
    "wheat_reconstruction": "wheat_reconstruction:wheat_predictor",
}


@dataclass(frozen=True)
class OwnCheckpoint(os.PathLike[str]):
    """The path of a checkpoint of a user's own network, with that network. It serves wherever a path does."""

    path: str | Path
    network: Network

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    __str__ = __fspath__


def build_predictor(task: str, recipe: Mapping[str, Any]) -> Predictor:
    """A task's predictor with fresh weights."""
    return pkgutil.resolve_name(f"plant3d.predictors.{PREDICTORS[task]}")(**recipe)


def locate(source: Checkpoint, task: str) -> Path:
    """A checkpoint's path; `bundled` means the task's own model."""
    return WEIGHTS / f"{task}.ckpt" if source == "bundled" else Path(source)


def stored_recipe(
    checkpoint: Mapping[str, Any], source: object, network: Network | None = None
) -> dict[str, Any]:
    """What builds the checkpoint's predictor. A class that only the file names is never imported."""
    recipe, registry = dict(checkpoint["predictor"]), REGISTRIES[checkpoint["task"]]
    network = source.network if network is None and isinstance(source, OwnCheckpoint) else network
    if network is None and recipe["network"] not in registry.names:
        raise InputError(
            f"{source} holds the network {recipe['network']}, which is not one of plant3d's. If you trust its code, "
            "name it again: with --network, with --model.network in training, or with network= in Python."
        )
    if isinstance(network, nn.Module):  # it has its settings already
        recipe["network_settings"] = {
            k: v for k, v in recipe["network_settings"].items() if k in registry.supplied
        }
    return recipe if network is None else recipe | {"network": network}


def plain_keys(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A state dictionary without the traces of `torch.compile`."""
    return {key.replace("_orig_mod.", ""): value for key, value in state.items()}


def keys_of(module: nn.Module, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A state dictionary under the module's own keys, whichever of the two was compiled."""
    keys = list(module.state_dict())
    own = dict(zip(plain_keys(dict.fromkeys(keys, torch.empty(0))), keys, strict=True))
    return {own.get(key, key): value for key, value in plain_keys(state).items()}


def read_checkpoint(path: Checkpoint, task: str | None = None) -> dict[str, Any]:
    """A checkpoint's contents, on the CPU. Only tensors and plain values load, so no code in the file runs."""
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Give a checkpoint, such as a run's best.ckpt.")
    try:
        checkpoint = torch.load(Path(path), map_location="cpu", weights_only=True)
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
        "state_dict": {PREFIX + name: value.cpu() for name, value in predictor.state_dict().items()},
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


@overload
def load_model(
    source: Checkpoint = ...,
    task: Literal["corn_completion"] = ...,
    device: str = ...,
    network: Network | None = ...,
) -> "CornPredictor": ...
@overload
def load_model(
    source: Checkpoint, task: Literal["corn_organs"], device: str = ..., network: Network | None = ...
) -> "OrganPredictor": ...
@overload
def load_model(
    source: Checkpoint, task: Literal["citrus_lai"], device: str = ..., network: Network | None = ...
) -> "LaiPredictor": ...
@overload
def load_model(
    source: Checkpoint,
    task: Literal["citrus_detection", "wheat_detection"],
    device: str = ...,
    network: Network | None = ...,
) -> "Detector": ...
@overload
def load_model(
    source: Checkpoint,
    task: Literal["wheat_reconstruction"],
    device: str = ...,
    network: Network | None = ...,
) -> "WheatPredictor": ...
@overload
def load_model(
    source: Checkpoint, task: str, device: str = ..., network: Network | None = ...
) -> Predictor: ...
def load_model(
    source: Checkpoint = "bundled",
    task: str = "corn_completion",
    device: str = "cpu",
    network: Network | None = None,
) -> Predictor:
    """A checkpoint's predictor, ready for use and free of Lightning.

    Args:
        source: A checkpoint's path, or `bundled`.
        task: The task that it must have been trained for.
        device: A torch device, or `auto` for CUDA where there is one.
        network: Your own network, its class or its dotted path, if the checkpoint is of one.
    """
    return _loaded(read_checkpoint(locate(source, task), task), source, device, network)


def _loaded(
    checkpoint: dict[str, Any], source: Checkpoint, device: str, network: Network | None = None
) -> Predictor:
    task, recipe = checkpoint["task"], stored_recipe(checkpoint, source, network)
    REGISTRIES[task].network_class(
        recipe["network"]
    )  # a class that cannot be imported is no fault of the file
    # A layer that a subclass of the task added is not the predictor's.
    state = {k.removeprefix(PREFIX): v for k, v in checkpoint["state_dict"].items() if k.startswith(PREFIX)}
    try:
        predictor = build_predictor(task, recipe)
        predictor.load_state_dict(keys_of(predictor, state))
    except (RuntimeError, TypeError, LookupError, InputError) as error:
        raise InputError(
            f"The weights in {locate(source, task)} do not fit its own settings and network. Use an unedited copy."
        ) from error
    return predictor.to(choose_device(device)).eval()


def own_or_bundled(
    checkpoints: Sequence[Checkpoint], defaults: Mapping[str, Checkpoint], device: str
) -> list[Any]:
    """A predictor for each task in `defaults`, in their order: from the checkpoint of that task, if there is one."""
    given: dict[str, Predictor] = {}
    for path in (path for path in checkpoints if path != "bundled"):
        task = (checkpoint := read_checkpoint(path))["task"]
        if task in given or task not in defaults:
            raise InputError(
                f"{path} is a model for {task}, and would not be used. "
                f"Give at most one --checkpoint each for {' and '.join(defaults)}."
            )
        given[task] = _loaded(checkpoint, path, device)
    return [
        given.get(task)
        or (bundled_model(task, device) if source == "bundled" else load_model(source, task, device))
        for task, source in defaults.items()
    ]


@functools.cache
def bundled_model(task: str, device: str) -> Predictor:
    """The task's own model, loaded once."""
    return load_model("bundled", task, device)
