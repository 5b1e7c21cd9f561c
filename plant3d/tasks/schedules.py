"""How the learning rate changes over a run."""

from typing import Literal

Schedule = Literal["halve", "constant", "decay"]

HALVING_EPOCH = 50
WARM_STEPS, WARM_SHARE = 50, 0.05  # whichever comes first
FALLING_SHARE = 0.7


def decay_factor(step: int, steps: float, cycle: int = 0, time_share: float = 0.0) -> float:
    """The share of the highest rate: it warms up, holds, and falls to nothing.

    Args:
        step: Steps taken.
        steps: Steps in the whole run, infinite if only time limits it.
        cycle: If above 0, the schedule starts again after this many steps.
        time_share: How much of the run's time is spent, if that is limited.
    """
    start = step // cycle * cycle if cycle else 0
    length = max(min(cycle or steps, steps - start), 1)
    warmth = (step - start + 1) / min(WARM_STEPS, 1 + WARM_SHARE * length)
    left = 1 - max((step - start) / length, time_share)
    return min(max(warmth, time_share / WARM_SHARE), 1, max(0, left) / FALLING_SHARE)
