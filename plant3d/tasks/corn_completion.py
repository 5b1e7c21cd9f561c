"""Training and scoring any corn completion network."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from torch import Tensor
from torchmetrics import MetricCollection

from plant3d.datamodules.base import PlantData
from plant3d.datamodules.samples.completion import Scan
from plant3d.metrics.completion import (
    CD_L1_SCALE,
    CD_SCALE,
    SCORES,
    ChamferDistance,
    FScore,
    score_completion,
)
from plant3d.models.registry import Network, uncompiled
from plant3d.ops import chamfer_backend
from plant3d.predictors.corn_completion import Completion, CornPredictor, Protocol
from plant3d.report.completions import Example, draw_completions
from plant3d.tasks.base import Task
from plant3d.tasks.schedules import Schedule


class CornCompletion(Task[CornPredictor]):
    """Completes occluded scans of single corn plants.

    A network's settings are the parameters of its constructor, such as `width`. One left out takes its published
    value, and one that the network does not have is an error.

    Args:
        network: msgrnet_oa, msgrnet, grnet_oa, grnet, pcn, shape_inversion, seedformer, pmpnet_pp or
            leaf_completer; or any module from (B, N, 3) to (B, M, 3), its class or its dotted path.
        lr: The highest learning rate.
        lr_schedule: `halve` once after 50 epochs, as in the corn paper; `constant`; or `decay`, which warms up,
            holds, and falls to nothing by the last step.
        lr_cycle_steps: If above 0, `decay` reaches nothing and starts again after this many steps.
        chamfer_backend: Who computes Chamfer distances in the loss.
        protocol: How clouds are prepared; it must be the DataModule's.
    """

    task = "corn_completion"
    monitor = "val/cd"
    val_columns = (*SCORES, "input_cd", "input_f_score", "input_cd_l1")
    test_columns = (*val_columns, "raw_cd", "raw_f_score", "raw_cd_l1")
    grouped_columns = ("cd", "f_score", "input_cd", "input_f_score")
    curves = (("train/loss",), ("val/cd", "val/input_cd"), ("val/f_score", "val/input_f_score"))

    def __init__(
        self,
        network: Network = "msgrnet_oa",
        lr: float = 1e-4,
        lr_schedule: Schedule = "halve",
        lr_cycle_steps: int = 0,
        chamfer_backend: Literal["auto", "native", "pytorch3d"] = "auto",
        protocol: Protocol = "partial",
        **network_settings: Any,
    ) -> None:
        training = {"lr": lr, "lr_schedule": lr_schedule, "lr_cycle_steps": lr_cycle_steps}
        super().__init__(
            network, training | {"chamfer_backend": chamfer_backend}, network_settings, protocol=protocol
        )
        distances = {"cd": ChamferDistance(scale=CD_SCALE), "cd_l1": ChamferDistance(False, CD_L1_SCALE)}
        self.batch_scores = MetricCollection({**distances, "f_score": FScore()}, compute_groups=False)

    def forward(self, points: Tensor | np.ndarray) -> Any:
        """The network's (B, M, 3) for a (B, N, 3) tensor; or the `Completion` of one (N, 3) array with z up."""
        return self.predictor.network(points) if isinstance(points, Tensor) else self.predictor(points)

    def prepare(self, data: PlantData[Any, Any], fitting: bool = False) -> None:
        if self.fresh and data.preparation.protocol == "shapenet" and self.hparams["protocol"] == "partial":
            # A benchmark's shapes have no stem to stand them on.
            self.hparams["protocol"] = self.recipe["protocol"] = "shapenet"
            self.predictor.preparation = replace(self.predictor.preparation, protocol="shapenet")
        super().prepare(data, fitting)

    def losses(self, partial: Tensor, complete: Tensor) -> dict[str, Tensor]:
        uncompiled(self.predictor.network).spent_share = self.spent_share  # type: ignore[assignment]
        with chamfer_backend(self.hparams["chamfer_backend"]):
            return self.predictor.network.losses(partial, complete, self.global_step)

    def score(self, scan: Scan, columns: tuple[str, ...]) -> tuple[dict[str, float], Example]:
        preparation = self.predictor.preparation
        frame = preparation.frame(scan.partial, scan.complete)
        completion = self.predictor(scan.partial, frame)
        # The paper scores in its own distorted coordinates.
        view = frame.apply if preparation.protocol == "paper" else np.asarray
        finished = np.concatenate([scan.partial, completion.added])
        scores: dict[str, float] = {}
        for prefix, points in {"": finished, "input_": scan.partial, "raw_": completion.raw}.items():
            if f"{prefix}cd" in columns:
                found = score_completion(
                    view(scan.partial), view(points), view(scan.complete), not scan.benchmark
                )
                scores |= {prefix + name: value for name, value in found.items()}
        return scores, Example(scan.name, scan.partial, completion.added, scan.complete)

    def score_batch(self, partial: Tensor, complete: Tensor) -> None:
        self.batch_scores.update(self(partial), complete)

    def predict_scan(self, scan: Scan) -> Completion:
        return self.predictor(scan.partial)

    def draw_examples(self, path: Path, caption: str) -> None:
        draw_completions(self.examples, path, caption)
