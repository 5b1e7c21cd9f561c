"""Ordinary attention, by the fastest path for its sizes."""

import torch
from torch import Tensor

from .dispatch import use_numba


def softmax_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """softmax(query·keyᵀ)·value, unscaled, for (B, heads, T, C) each."""
    fits = query.dtype == torch.float32 and query.shape[2] % 16 == query.shape[3] % 8 == 0
    if torch.compiler.is_compiling() or not (fits and torch.is_inference_mode_enabled() and use_numba(query)):
        return torch.nn.functional.scaled_dot_product_attention(query, key, value, scale=1.0)
    from .softmax_attention_numba import attend

    return torch.from_numpy(attend(*(part.flatten(0, 1).numpy() for part in (query, key, value)))).view(
        query.shape
    )
