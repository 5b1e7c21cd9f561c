"""Rounding the tiniest floats to zero, during training steps only."""

from typing import Any

import torch
from pytorch_lightning import Callback


class FlushDenormals(Callback):
    """Far-off attention weights would otherwise slow a CPU severalfold.

    The mode must not outlast a step: under it, SciPy's k-d tree crashes the process on points that share a zero.
    """

    def on_train_batch_start(self, *_: Any) -> None:
        torch.set_flush_denormal(True)

    def on_train_batch_end(self, *_: Any) -> None:
        torch.set_flush_denormal(False)

    def on_exception(self, *_: Any) -> None:
        torch.set_flush_denormal(False)
