"""Offset-attention beside its textbook form, forward and backward, at the paper's two widths."""

from collections.abc import Iterator

import torch

from plant3d import ops

from . import textbook
from .measure import NO_GPU, Row, Settings, extra_bytes, medians, with_backward


def rows(settings: Settings, device: str) -> Iterator[Row]:
    size = 2048 // settings.shrink
    for width in (1792 // settings.shrink, 448 // settings.shrink):
        work = f"Attention, 32 × {size:,} × {width:,}, {device.upper()}"
        if device == "cuda" and not torch.cuda.is_available():
            yield Row(f"{work}: time", "textbook", 1, skipped=NO_GPU)
            yield Row(f"{work}: extra memory", "textbook", 4, skipped=NO_GPU)
            continue
        # Scores of unit variance: larger ones give subnormal shares, which slow some processors.
        query, key = (
            torch.randn(32, size, width // 4, device=device) / (width // 4) ** 0.25 for _ in range(2)
        )
        inputs = [
            tensor.requires_grad_() for tensor in (query, key, torch.randn(32, size, width, device=device))
        ]
        works = [with_backward(function, *inputs) for function in (ops.offset_attention, textbook.attention)]
        yield Row(f"{work}: time", "textbook", 1, *medians(works, device, settings.repeats))
        ours, theirs = (extra_bytes(each, device) for each in works)
        yield Row(f"{work}: extra memory", "textbook", 4, ours, theirs, unit="bytes")
