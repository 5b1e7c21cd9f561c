"""Many files in one job, which several processes may share."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from plant3d.devices import choose_device, cuda_usable
from plant3d.errors import InputError, failure_message
from plant3d.io import can_write
from plant3d.io.paths import readable
from plant3d.processes import Place
from plant3d.workers import share_out, workers

MOST_PLANT_POINTS = 30_000_000  # a single plant is held in memory; more is a field, given by mistake


@dataclass
class BatchResult:
    """The files written, and a message for each input that failed."""

    written: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


class OutputNames:
    """Each input's cloud in the output folder: at its own path, as LAZ where its format cannot flag points."""

    def __init__(self, places: Mapping[Path, Path], by_stem: bool = False) -> None:
        """`places` gives each input's path from the folder in which it was found."""
        self.names = {
            path: (place if can_write(path) else place.with_suffix(".laz")).as_posix()
            for path, place in places.items()
        }
        self.paths = list(self.names)
        self._keys = {p: (n.rpartition(".")[0] if by_stem else n).casefold() for p, n in self.names.items()}
        self._firsts = {key: path for path, key in reversed(self._keys.items())}

    def claim(self, path: Path) -> str:
        """The name, unless an earlier input has it."""
        if (first := self._firsts[self._keys[path]]) != path:
            raise InputError(f"{path} and {first} would both become {self.names[first]}. Rename one.")
        return self.names[path]


def each_file(
    work: Callable[[Path], Any],
    paths: Sequence[Path],
    doing: str | None,
    seconds_each: float,
    finish: Callable[[Path, Any], Any] = lambda path, made: made,
) -> tuple[dict[Path, Any], list[str]]:
    """What `work` makes of each file, and a message for each that failed. Only a full disk stops the others.

    The work may be done in another process; `finish` then takes its result in this one.
    """
    done, failures = {}, []
    attempts = share_out(partial(_attempt, work), zip(paths), len(paths), doing, seconds_each)
    with closing(attempts):
        for path, (made, failure) in zip(paths, attempts, strict=True):
            made, failure = (None, failure) if failure else _attempt(finish, path, made)
            if failure:
                failures.append(failure)
            else:
                done[path] = made
    return done, failures


def _attempt(work: Callable[..., Any], path: Path, *more: Any) -> tuple[Any, str | None]:
    try:
        return work(path, *more), None
    except (InputError, MemoryError, RuntimeError) as error:
        if (message := failure_message(error)) is None:
            raise
        return None, readable(message if isinstance(error, InputError) else f"{path}: {message}")


def model_workers(
    jobs: int | None, scheduler: str | None, folder: Path, device: str
) -> AbstractContextManager[None]:
    """`workers`, for models on this device."""
    return workers(jobs, scheduler, folder, on_cpu=choose_device(device).type == "cpu")


def own_device(device: str, place: Place) -> str:
    """Unless a particular GPU is named, each process on a machine takes another."""
    if device in ("auto", "cuda") and place.processes > 1 and cuda_usable():
        return f"cuda:{place.local_rank % torch.cuda.device_count()}"
    return device


def joined(result: BatchResult, place: Place) -> BatchResult:
    """All processes' results. Waiting for them also matters: torchrun kills the rest when one ends in failure."""
    if place.processes == 1:
        return result
    parts: list[Any] = [None] * place.processes
    borrowed = distributed.is_initialized()
    if not borrowed:
        distributed.init_process_group("gloo", timeout=timedelta(days=7))
    distributed.all_gather_object(parts, result)
    if not borrowed:
        distributed.destroy_process_group()
    return BatchResult(
        [w for part in parts for w in part.written], [f for part in parts for f in part.failures]
    )
