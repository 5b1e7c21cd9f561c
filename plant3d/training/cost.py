"""What a network costs: its size, its arithmetic, and the machine that ran it."""

import math
import platform
import re
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

import plant3d.ops.attention  # noqa: F401  (registers the operator)
from plant3d.models.registry import REGISTRIES
from plant3d.predictors.checkpoints import build_predictor


def network_cost(task: str, recipe: dict[str, Any]) -> dict[str, float]:
    """Millions of parameters, and billions of multiply-accumulates in one sample's products and convolutions.

    The network is traced without data, so shortcuts that depend on a plant's emptiness are not credited.
    """
    registered = recipe["network"] in REGISTRIES[task].names  # a user's own may need values to run
    with torch.device("meta" if registered else "cpu"), torch.no_grad():
        network: Any = build_predictor(task, recipe).network.eval()
        formulas = {torch.ops.plant3d.offset_attention: _attention_operations}
        with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
            network.one_pass(torch.rand(1, network.input_points, 3))
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return {"parameters_m": parameters / 1e6, "gmacs": counter.get_total_flops() / 2e9}


def _attention_operations(query: torch.Size, key: torch.Size, value: torch.Size, **_: Any) -> int:
    return 2 * math.prod(query[:2]) * query[1] * (key[2] + value[2])


def describe_hardware(device: torch.device, processes: int) -> str:
    """Such as `AMD EPYC, 2 threads` or `4 × NVIDIA H100`."""
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        listing = Path("/proc/cpuinfo")
        model = re.search(r"model name\s*:\s*(.+)", listing.read_text()) if listing.exists() else None
        threads = torch.get_num_threads()
        name = f"{model[1] if model else platform.processor()}, {threads} thread{'s' * (threads > 1)}"
    return f"{processes} × {name}" if processes > 1 else name
