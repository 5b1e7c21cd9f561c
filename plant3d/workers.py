"""Sharing independent pieces of work among threads, processes or a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from tqdm import tqdm

from plant3d.errors import InputError

MOST_THREADS = 4  # beyond this they mostly wait for the interpreter
WORTH_PROCESSES_S = 20  # of one core's work; a process takes seconds to import its libraries
Outcome = TypeVar("Outcome")


class Workers(NamedTuple):
    """How many pieces are worked on at once, and by which of joblib's backends."""

    count: int
    backend: str


_chosen: ContextVar[Workers | None] = ContextVar("workers", default=None)


def cores() -> int:
    """Those that this process may use, within a container's quota and `OMP_NUM_THREADS`."""
    from joblib import cpu_count

    limit, present = os.environ.get("OMP_NUM_THREADS", ""), cpu_count()
    return min(present, int(limit)) if limit.isdigit() and int(limit) else present


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Inside the block, `share_out` uses this many processes, or the Dask cluster at this address."""
    if jobs is not None and (jobs < 1 or scheduler):
        raise InputError("Give --jobs of at least 1, or --scheduler, and not both.")
    with ExitStack() as held:
        if scheduler:
            held.callback(_chosen.reset, _chosen.set(Workers(_connect(scheduler, held), "dask")))
        elif jobs:
            held.callback(_chosen.reset, _chosen.set(Workers(jobs, "loky")))
        yield


def share_out(
    work: Callable[..., Outcome],
    pieces: Iterable[tuple[Any, ...]],
    count: int,
    doing: str | None,
    seconds_each: float,
    *,
    threads: bool = True,
) -> Iterator[Outcome]:
    """`work(*piece)` for each of `count` pieces, in order. Pieces are made only shortly before they are needed.

    Args:
        doing: The label of a progress bar, if there is to be one.
        seconds_each: Roughly a piece's time on one core, by which the workers are chosen unless `workers` has.
        threads: Whether the work mostly releases the interpreter, so that a few threads serve as well as processes.
    """
    from joblib import Parallel, delayed

    team = _chosen.get() or _by_default(count, count * seconds_each, threads)
    # The count decides nothing on a cluster but how far ahead work is sent.
    team = team._replace(count=max(team.count, 2)) if team.backend == "dask" else team
    parallel = Parallel(team.count, team.backend, return_as="generator", batch_size=1, max_nbytes=None)
    made = parallel(delayed(work)(*piece) for piece in pieces)
    yield from tqdm(made, doing, count, leave=False, disable=None if doing else True)


def _by_default(count: int, seconds: float, threads: bool) -> Workers:
    free = max(1, min(cores(), count))
    if seconds >= WORTH_PROCESSES_S and (free > MOST_THREADS or not threads):
        return Workers(free, "loky")
    return Workers(min(free, MOST_THREADS) if threads else 1, "threading")


def _connect(scheduler: str, held: ExitStack) -> int:
    """Make the cluster Dask's default while `held` is open, and return its number of threads."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install plant3d with its `dask` extra.") from None
    try:
        client = held.enter_context(Client(scheduler, timeout=10))
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler} ({error}). Check the address.") from None
    return sum(client.nthreads().values())
