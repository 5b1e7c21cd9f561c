"""This process's place among those that torchrun or SLURM started together."""

import os
from typing import NamedTuple


class Place(NamedTuple):
    """The process's number in the whole job and on its machine, and the job's size."""

    rank: int = 0
    local_rank: int = 0
    processes: int = 1
    machines: int = 1


def torchrun_place() -> Place | None:
    """None unless torchrun started this process. Other software sets RANK too, so that alone is no sign."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return None
    rank, local_rank, processes, here = _numbers("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE")
    return Place(rank, local_rank, processes, processes // here)


def launched_place() -> Place | None:
    """None unless torchrun or srun started this process as one of several."""
    place = torchrun_place()
    # A batch script and an interactive shell also see the job's size, but are alone.
    if place is None and "SLURM_STEP_NUM_TASKS" in os.environ and "SLURM_PTY_PORT" not in os.environ:
        place = Place(
            *_numbers("SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_NODES")
        )
    return place if place and place.processes > 1 else None


def is_first_process() -> bool:
    """Whether this process is the one that prints and writes."""
    place = launched_place()
    # Lightning's own launcher, which --trainer.devices starts, marks its copies with LOCAL_RANK.
    return place.rank == 0 if place else os.environ.get("LOCAL_RANK", "0") == "0"


def _numbers(*names: str) -> list[int]:
    return [int(os.environ[name]) for name in names]
