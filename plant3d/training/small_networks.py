"""What the recipes share of the two networks that are no tasks: those for crowns in a CHM, and for plants' masks."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule, Trainer
from torch.utils.data import DataLoader, Dataset

from plant3d.tasks.schedules import decay_factor


def add_arguments(parser: argparse.ArgumentParser, samples: int) -> argparse.ArgumentParser:
    parser.add_argument("out", type=Path)
    parser.add_argument("--samples", type=int, default=samples)
    parser.add_argument(
        "--precision", default="32-true", help="bf16-mixed is faster where the processor has it"
    )
    return parser


def decaying(optimizer: torch.optim.Optimizer, trainer: Trainer) -> dict[str, Any]:
    steps = trainer.estimated_stepping_batches
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: decay_factor(step, steps))
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def train_once(module: LightningModule, samples: Dataset[Any], batch: int, precision: Any) -> None:
    """One pass over the samples, on one device."""
    trainer = Trainer(
        max_epochs=1,
        devices=1,
        precision=precision,
        gradient_clip_val=5,
        logger=False,
        enable_checkpointing=False,
    )
    trainer.fit(module, DataLoader(samples, batch))


def save_arrays(weights: Mapping[str, np.ndarray], path: Path) -> None:
    """With the matrices in half precision."""
    halved = {
        name: values.astype(np.float16) if values.ndim > 1 else values for name, values in weights.items()
    }
    np.savez(path, allow_pickle=False, **halved)
