"""Farthest-point sampling on the CPU, sixteen points at a time."""

from typing import Any

import numpy as np

from .lanes import WIDTH, compiled, load, spread, squared_length, store, where


def sample(axes: np.ndarray, gaps: np.ndarray, chosen: np.ndarray) -> None:
    """Fill `chosen[1:]`, given (3, N) coordinates and each point's (N,) starting gap."""
    size = len(gaps)
    table = np.full((4, -(-size // WIDTH) * WIDTH), -1, axes.dtype)
    table[:3, :size], table[3, :size] = axes, gaps
    _sample(table, chosen, np.empty(WIDTH, axes.dtype), np.empty(WIDTH, np.int32))


@compiled
def _sample(table: Any, chosen: Any, widest: Any, starts: Any) -> None:
    size = table.shape[1]
    for turn in range(1, len(chosen)):
        latest = chosen[turn - 1]
        x, y, z = spread(table[0, latest]), spread(table[1, latest]), spread(table[2, latest])
        best, best_start = spread(table.dtype.type(-1)), spread(np.int32(0))
        for start in range(0, size, WIDTH):
            distance = squared_length(
                load(table, start) - x, load(table, size + start) - y, load(table, 2 * size + start) - z
            )
            gap = load(table, 3 * size + start)
            gap = where(distance < gap, distance, gap)
            store(table, 3 * size + start, gap)
            best, best_start = (
                where(best < gap, gap, best),
                where(best < gap, spread(np.int32(start)), best_start),
            )
        store(widest, 0, best)
        store(starts, 0, best_start)
        winner = 0
        for lane in range(1, WIDTH):
            if widest[lane] > widest[winner] or (
                widest[lane] == widest[winner] and starts[lane] < starts[winner]
            ):
                winner = lane
        chosen[turn] = starts[winner] + winner
