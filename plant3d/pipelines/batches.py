"""Many files in one job, which several processes may share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
from threadpoolctl import threadpool_limits
from torch import distributed
from tqdm import tqdm

from plant3d.devices import cuda_usable
from plant3d.errors import InputError, failure_message
from plant3d.io import can_write
from plant3d.io.paths import readable
from plant3d.processes import Place

MOST_PLANT_POINTS = 30_000_000  # a single plant is held in memory; more is a field, given by mistake
MOST_THREADS = 4  # beyond this they mostly wait for the interpreter
Outcome = TypeVar("Outcome")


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
    work: Callable[[Path], Outcome],
    paths: Sequence[Path],
    doing: str,
    pool: Executor | None = None,
    quiet: bool = False,
) -> tuple[dict[Path, Outcome], list[str]]:
    """What `work` makes of each file, and a message for each that failed. Only a full disk stops the others."""
    failures: dict[Path, str] = {}

    def attempt(path: Path) -> Any:
        try:
            return work(path)
        except (InputError, MemoryError, RuntimeError) as error:
            if (message := failure_message(error)) is None:
                raise
            failures[path] = readable(message if isinstance(error, InputError) else f"{path}: {message}")
            return None

    made = (pool.map if pool else map)(attempt, paths)
    outcomes = list(tqdm(made, doing, len(paths), leave=False, unit=" files", disable=quiet or None))
    done = {path: outcome for path, outcome in zip(paths, outcomes, strict=True) if path not in failures}
    return done, [failures[path] for path in paths if path in failures]


@contextmanager
def plant_pool(jobs: int = MOST_THREADS) -> Iterator[ThreadPoolExecutor]:
    """A thread for each core, since one plant's tensors are too small to keep several busy. Few jobs get more each."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    each = max(1, threads // jobs) if jobs < MOST_THREADS else 1
    pool = ThreadPoolExecutor(min(threads, MOST_THREADS), initializer=torch.set_num_threads, initargs=(each,))
    try:
        with threadpool_limits(1, "blas"):
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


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
