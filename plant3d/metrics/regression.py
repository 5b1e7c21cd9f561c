"""Errors of estimates against readings. It needs no torchmetrics, so that a survey's job can use it."""

import math

import numpy as np


def lai_scores(estimate: np.ndarray, reading: np.ndarray) -> dict[str, float]:
    """The citrus paper's Eqs. 1 to 3. R² is NaN if the readings are all alike."""
    squared = float(np.mean((estimate - reading) ** 2))
    r2 = 1 - squared / reading.var() if reading.var() else math.nan
    return {"mae": float(np.abs(estimate - reading).mean()), "mse": squared, "r2": float(r2)}
