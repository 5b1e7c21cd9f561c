"""A small U-Net that reads a canopy height model (CHM): where crowns are, and where each one's middle is.

It runs on NumPy, since importing torch takes longer than most surveys do. Training gives the same design torch's
convolution. Maps are (B, X, Y, channels).
"""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, special

CELL_M = 0.25
WIDTHS = (32, 48, 64, 64)
BLOCK = 2 ** len(WIDTHS)  # a map's sides are multiples of this
INPUTS, OUTPUTS = 4, 4
OFFSET_CELLS = 8  # the unit of the offsets that it puts out
LARGEST_VOID_M = 1.5  # what is farther than this from any point lies outside the survey


class CrownMaps(NamedTuple):
    """For each cell: the chances (X, Y) of being `crown` and a crown's `middle`, and the `offset` (X, Y, 2) to it."""

    crown: np.ndarray
    middle: np.ndarray
    offset: np.ndarray


def filled(tops: np.ndarray) -> np.ndarray:
    """(X, Y) heights with the nearest one in place of each NaN, but for those outside the survey."""
    distance, nearest = ndimage.distance_transform_edt(np.isnan(tops), return_indices=True)
    near = distance <= (reach := int(LARGEST_VOID_M / CELL_M))
    inside = ndimage.minimum_filter(near, 2 * int(0.7 * reach) + 1, mode="nearest") | (distance <= 1)
    return np.where(inside, tops[tuple(nearest)], np.nan)


def network_input(tops: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """(X, Y, INPUTS) from each cell's highest point, NaN if it has none, and from the same `filled`."""
    known = np.nan_to_num(heights).clip(min=0)
    below = ndimage.maximum_filter(known, 9) - known
    measured = np.isfinite(tops) * np.float32(0.5) + np.isfinite(heights) - 1
    return np.stack(
        [np.log1p(known) - 1, np.tanh(known), np.log1p(2 * below) - 0.5, measured], axis=-1, dtype=np.float32
    )


def u_net(x: Any, convolve: Callable[[str, Any, int, int], Any]) -> Any:
    """(B, X, Y, OUTPUTS) the two logits and the offset. `convolve` takes a layer's name, input, width and kernel."""
    count, wide, deep, _ = x.shape
    x, skips = (
        x.reshape(count, wide // 2, 2, deep // 2, 2, -1)
        .swapaxes(2, 3)
        .reshape(count, wide // 2, deep // 2, -1),
        [],
    )
    for level, width in enumerate(WIDTHS):
        x = (x[:, ::2, ::2] + x[:, 1::2, ::2] + x[:, ::2, 1::2] + x[:, 1::2, 1::2]) / 4 if level else x
        x = convolve(f"down{level}", x, width, 3).clip(min=0)
        for step in range(1 + level // 2):
            x = x + convolve(f"across{level}{step}", x, width, 3).clip(min=0)
        skips.append(x)
    for level, skip in reversed(list(enumerate(skips[:-1]))):
        coarse = convolve(f"narrow{level}", x, WIDTHS[level], 1)
        x = skip.reshape(count, coarse.shape[1], 2, coarse.shape[2], 2, -1) + coarse[:, :, None, :, None]
        x = convolve(f"up{level}", x.reshape(skip.shape), WIDTHS[level], 3).clip(min=0)
    x = convolve("output", x, 4 * OUTPUTS, 1)
    return x.reshape(count, wide // 2, deep // 2, 2, 2, -1).swapaxes(2, 3).reshape(count, wide, deep, -1)


def crown_maps(inputs: np.ndarray, weights: dict[str, np.ndarray] | None = None) -> CrownMaps:
    """From a `network_input` whose sides are multiples of `BLOCK`, by default with the bundled weights."""
    layers = weights or _bundled()
    found = u_net(
        inputs[None],
        lambda name, x, *_: _convolve(x[0], layers[f"{name}.weight"], layers[f"{name}.bias"])[None],
    )[0]
    return CrownMaps(
        special.expit(found[..., 0]), special.expit(found[..., 1]), OFFSET_CELLS * found[..., 2:]
    )


def _convolve(x: np.ndarray, kernel: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """(X, Y, C) with a (K, K, C, D) kernel. Flattened, each of its shifts is one slice."""
    side, (wide, deep, _) = len(kernel), x.shape
    row = deep + side - 1
    flat = np.pad(x, ((side // 2, side // 2 + 1), (side // 2,) * 2, (0, 0))).reshape(-1, x.shape[2])
    total = np.tile(bias, (wide * row, 1))
    for start in range(0, len(total), 2048):  # pieces that stay in the processor's cache
        piece = total[start : start + 2048]
        for i, j in np.ndindex(side, side):
            piece += flat[start + i * row + j :][: len(piece)] @ kernel[i, j]
    return total.reshape(wide, row, -1)[:, :deep]


@cache
def _bundled() -> dict[str, np.ndarray]:
    with (files("plant3d") / "weights/crown_network.npz").open("rb") as file, np.load(file) as stored:
        return {name: values.astype(np.float32) for name, values in stored.items()}
