"""Offset-attention's two normalisations, fused, between the matrix products of `attention`.

They read float32 scores and write the products' type. Shared memory does not depend on the feature widths.
"""

import torch
import triton.language as tl
from torch import Tensor
from triton import cdiv, jit

from .launch_triton import launch, program

ROW_BLOCK = 1024
COLUMNS, ROWS = 32, 128


def weigh(scores: Tensor, totals: Tensor, dtype: torch.dtype) -> Tensor:
    """The twin of `attention._weigh`, for contiguous (B, R, N) scores and (B, N) totals."""
    batch, rows, size = scores.shape
    peaks, scales = scores.new_empty(batch, rows), scores.new_empty(batch, rows)
    weights = scores.new_empty(scores.shape, dtype=dtype)
    launch(_softmax_terms, batch * rows, scores, peaks, scales, size, block=ROW_BLOCK)
    arguments = scores, peaks, scales, totals, weights, rows, size
    launch(_weigh_columns, batch * cdiv(size, COLUMNS), *arguments, width=COLUMNS, height=ROWS, num_warps=8)
    return weights


def weigh_backward(
    scores: Tensor, to_weights: Tensor, totals: Tensor, means: Tensor, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """The twin of `attention._weigh_backward`."""
    batch, rows, size = scores.shape
    weights, to_scores = (scores.new_empty(scores.shape, dtype=dtype) for _ in range(2))
    arguments = scores, to_weights, totals.contiguous(), means.contiguous(), weights, to_scores, rows, size
    launch(_weigh_backward, batch * rows, *arguments, block=ROW_BLOCK)
    return weights, to_scores


@jit
def _row_softmax(scores: tl.tensor, size: int, block: tl.constexpr) -> tuple:
    """A row's softmax is exp(score - peak) * scale. One log-sum-exp would round badly for large scores."""
    peak, total = -3e38, 0.0
    for start in range(0, size, block):
        column = start + tl.arange(0, block)
        score = tl.load(scores + column, column < size, other=-float("inf"))
        higher = tl.maximum(peak, tl.max(score, 0))
        total = total * tl.exp(peak - higher) + tl.sum(tl.exp(score - higher), 0)
        peak = higher
    return peak, 1 / total


@jit
def _softmax_terms(
    scores: tl.tensor, peaks: tl.tensor, scales: tl.tensor, size: int, block: tl.constexpr
) -> None:
    peak, scale = _row_softmax(scores + program() * size, size, block)
    tl.store(peaks + program(), peak)
    tl.store(scales + program(), scale)


@jit
def _shares(score: tl.tensor, inside: tl.tensor, peak: tl.tensor, scale: tl.tensor) -> tl.tensor:
    return tl.exp(tl.load(score, inside, other=-float("inf")) - peak) * scale


@jit
def _weigh_columns(
    scores: tl.tensor,
    peaks: tl.tensor,
    scales: tl.tensor,
    totals: tl.tensor,
    weights: tl.tensor,
    rows: int,
    size: int,
    width: tl.constexpr,
    height: tl.constexpr,
) -> None:
    strips = (size + width - 1) // width
    sample, column = program() // strips, program() % strips * width + tl.arange(0, width)
    total = tl.load(totals + sample * size + column, column < size, other=1.0)
    sums = tl.zeros((height, width), tl.float32)
    for writing in tl.static_range(2):
        for start in range(0, rows, height):
            step = start + tl.arange(0, height)[:, None]
            row, inside = sample * rows + step, (step < rows) & (column < size)[None, :]
            peak, scale = (
                tl.load(peaks + row, step < rows, other=0.0),
                tl.load(scales + row, step < rows, other=0.0),
            )
            shares = _shares(scores + row * size + column[None, :], inside, peak, scale)
            if writing:
                tl.store(weights + row * size + column[None, :], shares / total[None, :], inside)
            else:
                sums += shares
        if not writing:
            total += tl.sum(sums, 0)
    tl.debug_barrier()  # every warp has read the old totals
    tl.store(totals + sample * size + column, total, column < size)


@jit
def _weigh_backward(
    scores: tl.tensor,
    to_weights: tl.tensor,
    totals: tl.tensor,
    means: tl.tensor,
    weights: tl.tensor,
    to_scores: tl.tensor,
    rows: int,
    size: int,
    block: tl.constexpr,
) -> None:
    first, receivers = program() * size, program() // rows * size
    peak, scale = _row_softmax(scores + first, size, block)
    row_pull = 0.0
    for writing in tl.static_range(2):
        for start in range(0, size, block):
            column = start + tl.arange(0, block)
            inside = column < size
            shares = _shares(scores + first + column, inside, peak, scale)
            weight = shares / tl.load(totals + receivers + column, inside, other=1.0)
            mean = tl.load(means + receivers + column, inside, other=0.0)
            pull = weight * (tl.load(to_weights + first + column, inside, other=0.0) - mean)
            if writing:
                tl.store(weights + first + column, weight, inside)
                tl.store(to_scores + first + column, pull - shares * row_pull, inside)
            else:
                row_pull += tl.sum(pull, 0)
