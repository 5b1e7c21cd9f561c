"""Offset-attention's double normalisation, without keeping the matrix of scores.

The scores are made a block at a time and made again for the backward pass. The matrix products stay with
the BLAS library: at the paper's value width of 1792, a fused kernel could not hold a row of the output in
registers, and would compute every score several times.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .batches import check_same_batch
from .dispatch import operator, use_triton

# PCT adds this to each receiver's total, so that a point to which nothing attends receives zero.
EPSILON = 1e-9


def offset_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """The attended values of PCT's offset-attention, F_sa in the corn paper's Eq. 6.

    Scores query·keyᵀ are unscaled. Each row goes through a softmax, each column is divided by its sum plus
    1e-9, and output j is the sum of values i weighted by entry (i, j). Under autocast the products run in
    half precision, and the scores and their normalisation in float32.

    Args:
        query: (B, N, D).
        key: (B, N, D).
        value: (B, N, C).

    Returns:
        (B, N, C), differentiable in all three.
    """
    if query.ndim != 3 or value.ndim != 3 or key.shape != query.shape or value.shape[1] != query.shape[1]:
        shapes = ", ".join(str(tuple(tensor.shape)) for tensor in (query, key, value))
        raise ValueError(f"query, key and value must be (B, N, D), (B, N, D) and (B, N, C), not {shapes}")
    check_same_batch("key", key, query)
    check_same_batch("value", value, query)
    dtype = torch.promote_types(torch.promote_types(query.dtype, key.dtype), value.dtype)
    if dtype != torch.float64 and not query.is_meta and torch.is_autocast_enabled(query.device.type):
        dtype = torch.get_autocast_dtype(query.device.type)
    return _offset_attention(query.to(dtype), key.to(dtype), value.to(dtype))[0]


def _scores_at_once(device: torch.device) -> int:
    """A CPU's block should stay in its cache; a GPU's should fill it."""
    return 2**20 if device.type == "cpu" else 2**24


def _blocks(query: Tensor) -> Iterator[tuple[slice, slice]]:
    """Samples and source rows whose scores are held at once."""
    batch, size = query.shape[:2]
    scores_at_once = _scores_at_once(query.device)
    rows = max(1, min(size, scores_at_once // max(size, 1)))
    samples = max(1, scores_at_once // max(rows * size, 1))
    for sample in range(0, batch, samples):
        for row in range(0, size, rows):
            yield slice(sample, sample + samples), slice(row, row + rows)


def _precise_product(a: Tensor, b: Tensor) -> Tensor:
    """a·bᵀ in at least float32: unscaled scores are too large to round to half precision."""
    if a.dtype in (torch.float32, torch.float64):
        return torch.bmm(a, b.mT)
    return torch.bmm(a, b.mT, out_dtype=torch.float32) if a.is_cuda else torch.bmm(a.float(), b.float().mT)


def _unfilled(query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
    precise = torch.promote_types(value.dtype, torch.float32)
    return value.new_empty(value.shape), value.new_empty(value.shape[:2], dtype=precise)


@operator(_unfilled)
def _offset_attention(query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
    """The attended values and each receiver's total (B, N)."""
    attended, totals = _unfilled(query, key, value)
    totals.fill_(EPSILON)
    with torch.autocast(query.device.type, enabled=False):
        for samples, rows in _blocks(query):
            before = totals[samples].clone()
            weights = _weigh(
                _precise_product(query[samples, rows], key[samples]), totals[samples], value.dtype
            )
            if rows.start:
                attended[samples] *= (before / totals[samples])[..., None]
            attended[samples].baddbmm_(weights.mT, value[samples, rows], beta=1 if rows.start else 0)
    return attended, totals


def _weigh(scores: Tensor, totals: Tensor, dtype: torch.dtype) -> Tensor:
    """Add a block's shares to the receivers' `totals`, and return the shares over the new totals."""
    if use_triton(scores):
        from . import attention_triton

        return attention_triton.weigh(scores, totals, dtype)
    shares = scores.softmax(2)
    totals += shares.sum(1)
    return shares.div_(totals[:, None]).to(dtype)


@operator(lambda gradient, *saved: tuple(tensor.new_empty(tensor.shape) for tensor in saved[:3]))
def _offset_attention_backward(
    gradient: Tensor, query: Tensor, key: Tensor, value: Tensor, attended: Tensor, totals: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    to_query, to_key, to_value = (tensor.new_empty(tensor.shape) for tensor in (query, key, value))
    with torch.autocast(query.device.type, enabled=False):
        for samples, rows in _blocks(query):
            if not rows.start:
                incoming = gradient[samples].contiguous()
                means = torch.linalg.vecdot(incoming.to(totals.dtype), attended[samples].to(totals.dtype))
            weights, to_scores = _weigh_backward(
                _precise_product(query[samples, rows], key[samples]),
                _precise_product(value[samples, rows], incoming),
                totals[samples],
                means,
                value.dtype,
            )
            to_value[samples, rows].baddbmm_(weights, incoming, beta=0)
            to_query[samples, rows].baddbmm_(to_scores, key[samples], beta=0)
            to_key[samples].baddbmm_(to_scores.mT, query[samples, rows], beta=1 if rows.start else 0)
    return to_query, to_key, to_value


def _weigh_backward(
    scores: Tensor, to_weights: Tensor, totals: Tensor, means: Tensor, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """A block's weights and its scores' gradient. `means` are the columns' weighted means of `to_weights`."""
    if use_triton(scores):
        from . import attention_triton

        return attention_triton.weigh_backward(scores, to_weights, totals, means, dtype)
    shares = scores.softmax(2)
    weights = torch.div(shares, totals[:, None], out=scores)
    pull = to_weights.sub_(means[:, None]).mul_(weights)
    return weights.to(dtype), pull.addcmul_(shares, pull.sum(2, keepdim=True), value=-1).to(dtype)


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs, *output)
    ctx.mark_non_differentiable(output[1])


def _gradients(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor, ...]:
    return _offset_attention_backward(gradient, *ctx.saved_tensors)


torch.library.register_autograd(_offset_attention, _gradients, setup_context=_save)
