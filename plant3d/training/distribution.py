"""Trainer settings that follow from how the program was started."""

import os
from typing import Any

import torch
from pytorch_lightning.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from plant3d.devices import cuda_usable
from plant3d.errors import InputError
from plant3d.processes import launched_place, torchrun_place


def with_launcher(settings: dict[str, Any]) -> dict[str, Any]:
    """The Trainer's settings, with a device for each process that torchrun or srun has started."""
    if settings.get("accelerator", "auto") == "auto" and not cuda_usable():
        settings = settings | {
            "accelerator": "cpu"
        }  # Lightning would pick Apple's GPU, on which nothing is tested
    place = launched_place()
    environment: list[Any] = []
    if place and not torchrun_place() and "SLURM_NTASKS_PER_NODE" not in os.environ:
        raise InputError("Lightning needs SLURM's --ntasks-per-node. Give that in place of --ntasks.")
    if place:
        settings = settings | {"devices": place.processes // place.machines, "num_nodes": place.machines}
        environment = (
            [TorchElasticEnvironment()] if torchrun_place() else [SLURMEnvironment(auto_requeue=False)]
        )
    elif settings.get("num_nodes", 1) == 1:
        environment = [LightningEnvironment()]  # or a lone process in a SLURM job would wait for others
    several = place or settings.get("num_nodes", 1) > 1 or _counts_several(settings)
    if several and settings.get("strategy", "auto") == "auto":
        # A GAN's step leaves either its generator or its critic without gradients.
        settings = settings | {"strategy": "ddp_find_unused_parameters_true"}
    return settings | {"plugins": [*settings.get("plugins", []), *environment]}


def _counts_several(settings: dict[str, Any]) -> bool:
    devices = settings.get("devices", 1)
    if str(devices) in ("auto", "-1"):
        return settings.get("accelerator") != "cpu" and torch.cuda.device_count() > 1
    if isinstance(devices, str) and "," in devices:
        devices = list(filter(None, devices.split(",")))
    return len(devices) > 1 if isinstance(devices, list) else str(devices) != "1"
