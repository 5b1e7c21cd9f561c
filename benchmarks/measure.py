"""Timing, peak memory and the rows of the table."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import accumulate

import torch
from torch import Tensor

Work = Callable[[], object]
NO_GPU = "not yet run on a GPU"


@dataclass(frozen=True)
class Settings:
    """`shrink` divides every size, to try the benchmark itself; its figures then mean nothing."""

    repeats: int
    shrink: int
    pytorch3d_python: str | None


@dataclass(frozen=True)
class Row:
    """`ours` should be `target` times smaller than `theirs`. `skipped` says why there are no figures."""

    work: str
    beside: str
    target: float | None
    ours: float = 0.0
    theirs: float = 0.0
    _: KW_ONLY
    unit: str = "s"
    skipped: str = ""

    HEADER = "| Work | Beside | plant3d | Peer | Ratio | Target | Result |\n|---|---|--:|--:|--:|--:|---|"

    def __str__(self) -> str:
        target = f"{self.target:g}×" if self.target else ""
        if self.skipped:
            return f"| {self.work} | {self.beside} | | | | {target} | {self.skipped} |"
        ratio = self.theirs / self.ours
        result = "" if not self.target else "met" if ratio >= self.target else "missed"
        figures = f"{self._show(self.ours)} | {self._show(self.theirs)} | {ratio:.{2 if ratio < 10 else 0}f}×"
        return f"| {self.work} | {self.beside} | {figures} | {target} | {result} |"

    def _show(self, amount: float) -> str:
        if self.unit == "bytes":
            return f"{amount / 1e6:,.0f} MB"
        return f"{amount:.3g} s" if amount >= 0.9995 else f"{amount * 1e3:.3g} ms"


def seconds(work: Work, device: str) -> float:
    """Wall time of one call, with the GPU's queue drained before and after."""
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    start = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - start


def medians(works: Sequence[Work], device: str, repeats: int) -> list[float]:
    """Median seconds of each after a warm-up. They take turns, so that a change in load meets all alike.

    Quick work is repeated until it has filled a tenth of a second a turn.
    """
    times: list[list[float]] = [[] for _ in works]
    for work in works:
        work()
    for _ in range(repeats):
        for work, record in zip(works, times, strict=True):
            enough = sum(record) + 0.1
            while sum(record) < enough:
                record.append(seconds(work, device))
    return [statistics.median(record) for record in times]


def with_backward(function: Callable[..., Tensor], *inputs: Tensor) -> Callable[[], tuple[Tensor, ...]]:
    """Work that returns the function's result and its gradients for those inputs that require them."""
    incoming: list[Tensor] = []

    def work() -> tuple[Tensor, ...]:
        result = function(*inputs)
        if not incoming:
            incoming.append(torch.rand_like(result) if result.ndim else torch.ones_like(result))
        return result.detach(), *torch.autograd.grad(result, [t for t in inputs if t.requires_grad], incoming)

    return work


def extra_bytes(work: Callable[[], tuple[Tensor, ...]], device: str) -> int:
    """The peak of tensor memory during the work, beyond what existed before it and what it returns."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        results = work()
        peak = torch.cuda.max_memory_allocated() - before
    else:
        with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
            results = work()
        assert profile.kineto_results is not None
        events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
        peak = max(accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())))
    return peak - sum(result.nbytes for result in results)
