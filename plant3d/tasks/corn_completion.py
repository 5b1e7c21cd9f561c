"""Training and scoring any corn completion network."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from torch import Tensor

from plant3d.metrics.completion import SCORES, score_completion
from plant3d.models.completion.catalogue import resolve_settings
from plant3d.ops import chamfer_backend
from plant3d.predictors.corn_completion import Completion, CornPredictor, Protocol
from plant3d.report.completions import Example, draw_completions
from plant3d.tasks.base import Task
from plant3d.tasks.schedules import Schedule

if TYPE_CHECKING:
    from plant3d.datamodules.samples.completion import Scan

TRAINING_SETTINGS = ("network", "protocol", "lr", "lr_schedule", "lr_cycle_steps", "chamfer_backend")


class CornCompletion(Task):
    """Completes occluded scans of single corn plants.

    A network setting left at None takes the network's published value. One that it does not use is an error.

    Args:
        network: msgrnet_oa, msgrnet, grnet_oa, grnet, pcn, shape_inversion, seedformer, pmpnet_pp or
            leaf_completer.
        lr: The highest learning rate.
        lr_schedule: `halve` once after 50 epochs, as in the corn paper; `constant`; or `decay`, which warms up,
            holds, and falls to nothing by the last step.
        lr_cycle_steps: If above 0, `decay` reaches nothing and starts again after this many steps.
        chamfer_backend: Who computes Chamfer distances in the loss.
        protocol: How clouds are prepared; it must be the DataModule's.
        width: The network's base width, with which all its layers scale.
        input_points: Points given to the network.
        target_points: Points of the complete plant in the loss.
        grid_scale: GRNet family: the grid's side, 32, 64 or 128.
        grid_extent: GRNet family: half the side of the grid, where the partial plant's size is 1.
        attention_modules: GRNet family: offset-attention modules, up to 4.
        fusion_kernel: MSGRNet: side of the convolution that fuses the scales, 1 or 3.
        coarse_points: GRNet family: points drawn from the completed grid.
        gridding_loss_weight: GRNet family: weight of the gridding loss beside Chamfer.
        grid_bias: GRNet family: below 0, the predicted grid starts emptier, which suits short runs.
        depth: leaf_completer: attention blocks.
        tokens: leaf_completer: anchors on the measured plant.
        second_depth: leaf_completer: attention blocks of the second round; 0 for none.
        second_from: leaf_completer: the step at which the second round joins.
        inversion_steps: shape_inversion: steps in each of the four stages.
        inversion_starts: shape_inversion: random codes from which the best is chosen.
    """

    task = "corn_completion"
    monitor = "val/cd"
    val_columns = (*SCORES, "input_cd", "input_f_score")
    test_columns = (*val_columns, "raw_cd", "raw_f_score")
    grouped_columns = ("cd", "f_score", "input_cd", "input_f_score")
    curves = (("train/loss",), ("val/cd", "val/input_cd"), ("val/f_score", "val/input_f_score"))
    predictor: CornPredictor

    def __init__(
        self,
        network: str = "msgrnet_oa",
        lr: float = 1e-4,
        lr_schedule: Schedule = "halve",
        lr_cycle_steps: int = 0,
        chamfer_backend: Literal["auto", "native", "pytorch3d"] = "auto",
        protocol: Protocol = "partial",
        width: int | None = None,
        input_points: int | None = None,
        target_points: int | None = None,
        grid_scale: int | None = None,
        grid_extent: float | None = None,
        attention_modules: int | None = None,
        fusion_kernel: int | None = None,
        coarse_points: int | None = None,
        gridding_loss_weight: float | None = None,
        grid_bias: float | None = None,
        depth: int | None = None,
        tokens: int | None = None,
        second_depth: int | None = None,
        second_from: int | None = None,
        inversion_steps: int | None = None,
        inversion_starts: int | None = None,
        occupancy_threshold: float | None = None,
        grid_only_share: float | None = None,
        offset_scale: float | None = None,
        optimizer: Literal["adam", "muon"] | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        training = {name: given.pop(name) for name in TRAINING_SETTINGS}
        settings = resolve_settings(network, given)
        super().__init__(training | settings)
        self.build(settings, protocol=protocol)

    def forward(self, xyz: np.ndarray) -> Completion:
        """Complete one (N, 3) plant with z up, in its own coordinates."""
        return self.predictor(xyz)

    def losses(self, partial: Tensor, complete: Tensor) -> dict[str, Tensor]:
        self.predictor.network.spent_share = self.spent_share
        with chamfer_backend(self.hparams["chamfer_backend"]):
            return self.predictor.network.losses(partial, complete, self.global_step)

    def score(self, scan: "Scan", columns: tuple[str, ...]) -> tuple[dict[str, float], Example]:
        preparation = self.predictor.preparation
        frame = preparation.frame(scan.partial, scan.complete)
        completion = self.predictor(scan.partial, frame)
        # The paper scores in its own distorted coordinates.
        view = frame.apply if preparation.protocol == "paper" else np.asarray
        finished = np.concatenate([scan.partial, completion.added])
        scores: dict[str, float] = {}
        for prefix, points in {"": finished, "input_": scan.partial, "raw_": completion.raw}.items():
            if f"{prefix}cd" in columns:
                found = score_completion(view(scan.partial), view(points), view(scan.complete))
                scores |= {prefix + name: value for name, value in found.items()}
        return scores, Example(scan.name, scan.partial, completion.added, scan.complete)

    def draw_examples(self, path: Path, caption: str) -> None:
        draw_completions(self.examples, path, caption)
