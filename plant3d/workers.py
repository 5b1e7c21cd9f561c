"""Sharing independent pieces of work among threads, processes or a Dask cluster, with the same results."""

import functools
import os
import pickle
import sys
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, chdir, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from plant3d.errors import InputError

MOST_THREADS = 4  # beyond this they mostly wait for the interpreter
WORTH_PROCESSES_S = 30  # of one core's work; a process takes seconds to import its libraries
PROCESS_BYTES = 1.5e9


@dataclass
class _Team:
    """What `workers` was given, and the processes once there are any."""

    jobs: int | None = None
    folder: Path | None = None
    on_cpu: bool = True
    pool: Executor | None = None
    held: ExitStack = field(default_factory=ExitStack)


_team: ContextVar[_Team | None] = ContextVar("team", default=None)
_in_a_piece = ContextVar("in_a_piece", default=False)
_one_piece_at_a_time = threading.Lock()


def cores() -> int:
    """Those that this process may use, within a container's quota and `OMP_NUM_THREADS`."""
    from loky import cpu_count

    limit, present = os.environ.get("OMP_NUM_THREADS", ""), cpu_count()
    return min(present, int(limit)) if limit.isdigit() and int(limit) else present


@contextmanager
def workers(
    jobs: int | None = None, scheduler: str | None = None, folder: Path | None = None, on_cpu: bool = True
) -> Iterator[None]:
    """Inside the block, `share_out` uses this many processes, or the Dask cluster at this address.

    Args:
        folder: A scratch folder that all workers can read, through which each gets the work's models only once.
        on_cpu: If not, no processes are started unasked, since each would take memory on the GPU.
    """
    if jobs is not None and (jobs < 1 or scheduler):
        raise InputError("Give --jobs of at least 1, or --scheduler, and not both.")
    team = _Team(jobs, folder, on_cpu)
    with team.held:
        if scheduler:
            _connect(team, scheduler)
        team.held.callback(_team.reset, _team.set(team))
        yield


def share_out[Outcome](
    work: Callable[..., Outcome],
    pieces: Iterable[tuple[Any, ...]],
    count: int,
    doing: str | None,
    seconds_each: float,
    *,
    threads: int = MOST_THREADS,
) -> Generator[Outcome, None, None]:
    """`work(*piece)` for each of `count` pieces, in order. Pieces are made only shortly before they are needed.

    In another process the work changes only its own copies, so it must return whatever it finds.

    Args:
        doing: The label of a progress bar, if there is to be one.
        seconds_each: Roughly a piece's time on one core. Unless `workers` says otherwise, long work gets processes.
        threads: The most that are worth using in their place: 1 for work that holds the interpreter or much memory.
    """
    if _in_a_piece.get():  # the cores are busy already
        yield from (work(*piece) for piece in pieces)
        return
    with ExitStack() as held:
        team = _team.get() or _Team(held=held)
        if not team.pool and (size := _processes_for(team, count, count * seconds_each, threads)) > 1:
            _start_processes(team, size)
        if team.pool and team.jobs:
            made = _in_order(team.pool, _sendable(work, team.folder), pieces, 2 * team.jobs)
        elif count > 1 or team.jobs:
            made = _on_threads(work, pieces, min(team.jobs or cores(), threads, max(count, 1)), held)
        else:
            made = (work(*piece) for piece in pieces)
        yield from tqdm(made, doing, count, leave=False, disable=None if doing else True)


def _processes_for(team: _Team, count: int, seconds: float, threads: int) -> int:
    if team.jobs or not team.on_cpu or seconds < WORTH_PROCESSES_S:
        return team.jobs or 1
    from psutil import virtual_memory

    size = min(cores(), count, int(virtual_memory().available / PROCESS_BYTES))
    return size if size > threads or threads == 1 else 1


def _start_processes(team: _Team, size: int) -> None:
    from loky import ProcessPoolExecutor  # unlike the standard one, it does not run the user's script again

    environment = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    environment["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"  # or it takes the models for a leak, and starts again
    pool = ProcessPoolExecutor(size, env=environment)
    team.held.callback(pool.shutdown, kill_workers=True)
    team.pool, team.jobs = pool, size


def _connect(team: _Team, scheduler: str) -> None:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install plant3d with its `dask` extra.") from None
    try:
        client = team.held.enter_context(Client(scheduler, timeout=10, set_as_default=False))
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler} ({error}). Check the address.") from None
    team.held.enter_context(warnings.catch_warnings())
    warnings.filterwarnings("ignore", "Sending large graph")
    team.pool, team.jobs = client.get_executor(pure=False), max(2, len(client.nthreads()))


def _on_threads[Outcome](
    work: Callable[..., Outcome], pieces: Iterable[tuple[Any, ...]], size: int, held: ExitStack
) -> Iterator[Outcome]:
    """One piece's arrays are too small to keep several cores busy, so the libraries' own threads are given up."""
    if torch := sys.modules.get("torch"):
        held.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
    held.enter_context(threadpool_limits(1, "blas"))
    if size == 1:
        return (work(*piece) for piece in pieces)
    held.callback((pool := ThreadPoolExecutor(size)).shutdown, cancel_futures=True)
    return _in_order(pool, work, pieces, 4 * size)


def _in_order[Outcome](
    pool: Executor, work: Callable[..., Outcome], pieces: Iterable[tuple[Any, ...]], ahead: int
) -> Iterator[Outcome]:
    """`Executor.map` would make all pieces at once."""
    begun: deque[Future[Outcome]] = deque()
    for piece in pieces:
        begun.append(pool.submit(_run_piece, work, *piece))
        if len(begun) > ahead:
            yield begun.popleft().result()
    while begun:
        yield begun.popleft().result()


def _run_piece[Outcome](work: Callable[..., Outcome], *piece: Any) -> Outcome:
    _in_a_piece.set(True)
    return work(*piece)


def _sendable[Outcome](work: Callable[..., Outcome], folder: Path | None) -> Callable[..., Outcome]:
    if folder is None:
        return work
    import cloudpickle

    (stored := folder.resolve() / f".{uuid.uuid4().hex}.pickle").write_bytes(cloudpickle.dumps(work))
    return functools.partial(_run_stored, stored, Path.cwd())


def _run_stored(stored: Path, home: Path, *piece: Any) -> Any:
    """In the command's own folder, since its paths may be relative."""
    if not stored.exists():
        raise InputError(
            f"A worker cannot see {stored.parent.parent}. Use a disk that all share, at the same path."
        )
    with _one_piece_at_a_time, chdir(home):
        return _loaded(stored)(*piece)


@functools.lru_cache(1)
def _loaded(stored: Path) -> Callable[..., Any]:
    return pickle.loads(stored.read_bytes())
