"""One training step of MSGRNet+OA at paper size beside the same network in textbook form."""

import copy
from collections.abc import Iterator
from itertools import chain, repeat

import torch
from torch import Tensor

from plant3d import ops
from plant3d.datamodules import CornDataModule
from plant3d.models.completion.grnet import GRNet

from . import textbook
from .measure import NO_GPU, Row, Settings, Work, medians, seconds

LEARNING_RATE = 1e-4
CARD_BYTES = 24e9


def rows(settings: Settings, device: str) -> Iterator[Row]:
    batch = 32 if device == "cuda" else 2
    work = f"Training step, batch {batch}, {device.upper()}"
    waiting, four = (
        f"Waiting for data, batch {batch}, {device.upper()}",
        "Four attention modules, batch 32, CUDA: memory",
    )
    if device == "cuda" and not torch.cuda.is_available():
        yield Row(work, "textbook, chunked `cdist`", 3, skipped=NO_GPU)
        yield Row(waiting, "the step", 10, skipped=NO_GPU)
        yield Row(four, "24 GB", 1, skipped=NO_GPU)
        return

    data = CornDataModule(batch_size=batch, simulated_plants=10, num_workers=8 if device == "cuda" else 0)
    data.prepare_data()
    data.setup()
    batches = chain.from_iterable(repeat(data.train_dataloader()))
    partial, complete = (cloud[:, :: settings.shrink].to(device) for cloud in next(batches))

    def build(**changes: int) -> GRNet:
        torch.manual_seed(0)
        size = {
            "input_points": partial.shape[1],
            "coarse_points": partial.shape[1],
            "target_points": complete.shape[1],
        }
        return GRNet(width=max(2, 32 // settings.shrink), **size, **changes).to(device)  # type: ignore[arg-type]

    # The textbook form does the same arithmetic whatever the grid holds, so one timing serves both starts.
    network = build()
    starts = {
        "full grid": _step(network, partial, complete),
        "cleared grid": _step(build(grid_bias=-3.0), partial, complete),
    }
    peers = {
        "chunked `cdist`": _textbook_step(copy.deepcopy(network), partial, complete, textbook.chunked_chamfer)
    }
    if device == "cpu":  # at batch 32 its matrices alone would take 39 GB
        peers["autograd through `cdist`"] = _textbook_step(
            copy.deepcopy(network), partial, complete, textbook.matrix_chamfer
        )
    names = [*starts, *peers]
    times = dict(
        zip(names, medians([*starts.values(), *peers.values()], device, settings.repeats), strict=True)
    )
    for peer in peers:
        for start in starts:
            yield Row(f"{work}, {start}", f"textbook, {peer}", 3, times[start], times[peer])

    # A mean over more batches than the workers can have fetched ahead.
    waits = []
    for _ in range(40 if device == "cuda" else 20):
        waits.append(seconds(lambda: [cloud.to(device) for cloud in next(batches)], device))
        if data.num_workers:
            starts["cleared grid"]()
    yield Row(waiting, "the faster step", 10, sum(waits) / len(waits), min(times[start] for start in starts))

    if device == "cuda":
        del network, starts, peers
        torch.cuda.empty_cache()
        sizes = [32, 4, 8, 16, 64]
        steps = [
            _step(build(), *(torch.cat([cloud] * 2)[:size] for cloud in (partial, complete)))
            for size in sizes
        ]
        each = [
            time / size for time, size in zip(medians(steps, device, settings.repeats), sizes, strict=True)
        ]
        for size, time in zip(sizes[1:], each[1:], strict=True):
            yield Row("A sample's share of the step, batch 32, CUDA", f"batch {size}", None, each[0], time)
        del steps
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        medians([_step(build(attention_modules=4), partial, complete, mixed=False)], device, 1)
        yield Row(four, "24 GB", 1, torch.cuda.max_memory_reserved(), CARD_BYTES, unit="bytes")


def _step(network: GRNet, partial: Tensor, complete: Tensor, mixed: bool = True) -> Work:
    """In bfloat16 mixed precision on CUDA, and in float32 on the CPU."""
    optimizer = network.optimizer(LEARNING_RATE)

    def work() -> None:
        with (
            torch.autocast("cuda", torch.bfloat16, enabled=mixed and partial.is_cuda),
            ops.chamfer_backend("native"),
        ):
            loss = network.losses(partial, complete, 0)["loss"]
        _descend(optimizer, loss)

    return work


def _textbook_step(network: GRNet, partial: Tensor, complete: Tensor, chamfer: textbook.Chamfer) -> Work:
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    return lambda: _descend(optimizer, textbook.grnet_loss(network, partial, complete, chamfer))


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
