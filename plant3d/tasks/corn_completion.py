"""Training and scoring any corn completion network."""

import inspect
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor

from plant3d.errors import InputError, check_settings
from plant3d.models.completion.catalogue import resolve_settings
from plant3d.ops import chamfer_backend
from plant3d.predictors.checkpoints import FORMAT_VERSION, check_checkpoint, locate, read_checkpoint
from plant3d.predictors.corn import Completion, CornPredictor, Protocol
from plant3d.tasks.completion_scores import SCORES, CompletionScores, score_completion, summarise

if TYPE_CHECKING:
    from plant3d.datamodules.corn_samples import Scan

VAL_COLUMNS = (*SCORES, "input_cd", "input_f_score")
TEST_COLUMNS = (*VAL_COLUMNS, "raw_cd", "raw_f_score")
HALVING_EPOCH = 50
EXAMPLES = 6


class CornCompletion(LightningModule):
    """Completes occluded scans of single corn plants.

    A network setting left at None takes the network's published value. One that it does not use is an error.

    Args:
        network: msgrnet_oa, msgrnet, grnet_oa, grnet, pcn, shape_inversion, seedformer, pmpnet_pp or
            leaf_completer.
        lr: The highest learning rate.
        lr_schedule: `halve` once after 50 epochs, as in the corn paper; `constant`; or `decay`, which warms up,
            holds, and falls to nothing by the last step.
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
        inversion_steps: shape_inversion: steps in each of the four stages.
        inversion_starts: shape_inversion: random codes from which the best is chosen.

    Attributes:
        scans: The latest validation's or test's scores, one row a scan.
        examples: Some of that test's scans, each with its completion.
        seen_plants: Digests of the plants that training has used, so that evaluation can leave them out.
    """

    task = "corn_completion"

    def __init__(
        self,
        network: str = "msgrnet_oa",
        lr: float = 1e-4,
        lr_schedule: Literal["halve", "constant", "decay"] = "halve",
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
        inversion_steps: int | None = None,
        inversion_starts: int | None = None,
    ) -> None:
        given = dict(locals())
        super().__init__()
        check_settings("model", [("lr", lr, lr > 0, "above 0")])
        settings = resolve_settings(network, {name: given[name] for name in _network_settings()})
        training = {"lr": lr, "lr_schedule": lr_schedule, "chamfer_backend": chamfer_backend}
        # A NumPy scalar would keep the checkpoint from loading with weights_only=True.
        settings, training = ({k: np.asarray(v).item() for k, v in d.items()} for d in (settings, training))
        self.save_hyperparameters(
            {"network": network, "protocol": protocol} | training | settings, logger=False
        )
        self.recipe: dict[str, Any] = {"network": network, "network_settings": settings, "protocol": protocol}
        self.predictor = CornPredictor(**self.recipe)
        self.val_scores, self.test_scores = CompletionScores(VAL_COLUMNS), CompletionScores(TEST_COLUMNS)
        self.scans = pd.DataFrame()
        self.examples: list[tuple[Scan, Completion]] = []
        self.seen_plants: set[str] = set()
        self.validated_step: int | None = None

    @classmethod
    def from_checkpoint(cls, source: str | Path, **settings: Any) -> Self:
        """`load_from_checkpoint` on the CPU, for a path or `bundled`, with clear errors."""
        path = locate(source, cls.task)
        checkpoint = read_checkpoint(path, cls.task)
        module = cls(**checkpoint["hyper_parameters"] | settings)
        module.on_load_checkpoint(checkpoint)
        try:
            module.load_state_dict(checkpoint["state_dict"])
        except RuntimeError as error:
            raise InputError(
                f"The weights in {path} do not fit this network. Leave out the --model settings that change its "
                f"layers; the checkpoint has {checkpoint['predictor']}."
            ) from error
        return module

    def forward(self, xyz: np.ndarray) -> Completion:
        """Complete one (N, 3) plant with z up, in its own coordinates."""
        return self.predictor(xyz)

    def on_fit_start(self) -> None:
        data = getattr(self.trainer, "datamodule", None)
        self.seen_plants |= getattr(data, "training_digests", set)()

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        with chamfer_backend(self.hparams["chamfer_backend"]):
            losses = self.predictor.network.losses(*batch, self.global_step)
        for name, value in losses.items():
            self.log(f"train/{name}", value, prog_bar=name == "loss")
        return losses["loss"]

    def validation_step(self, scan: "Scan") -> None:
        self._score(scan, self.val_scores)

    def on_test_start(self) -> None:
        self.examples = []

    def test_step(self, scan: "Scan") -> None:
        completion = self._score(scan, self.test_scores)
        stride = math.ceil(len(self.trainer.test_dataloaders.dataset) / EXAMPLES)  # type: ignore[union-attr]
        if scan.number % (stride + (stride % 3 == 0)) == 0:  # a plant's occlusions come in threes
            self.examples.append((scan, completion))

    def on_validation_epoch_end(self) -> None:
        self.validated_step = self.global_step
        self._log_scores("val", self.val_scores, self.trainer.val_dataloaders)

    def on_test_epoch_end(self) -> None:
        self._log_scores("test", self.test_scores, self.trainer.test_dataloaders)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = self.predictor.network.optimizer(self.hparams["lr"])
        schedule = self.hparams["lr_schedule"]
        steps = self.trainer.estimated_stepping_batches
        if schedule == "decay" and not 0 <= steps < math.inf:
            raise InputError(
                "The `decay` schedule needs an end. Set --trainer.max_epochs or --trainer.max_steps."
            )

        def factor(count: int) -> float:
            if schedule == "decay":
                return min((count + 1) / min(50, 1 + steps / 20), 1, max(0, 1 - count / max(steps, 1)) / 0.7)
            return 0.5 if schedule == "halve" and count >= HALVING_EPOCH else 1.0

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        interval = "step" if schedule == "decay" else "epoch"
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": interval}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(
            task=self.task,
            format_version=FORMAT_VERSION,
            predictor=self.recipe,
            seen_plants=sorted(self.seen_plants),
        )
        checkpoint["hyper_parameters"] = dict(self.hparams)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        check_checkpoint(checkpoint, "This file", self.task)
        self.seen_plants = set(checkpoint["seen_plants"])

    def _score(self, scan: "Scan", metric: CompletionScores) -> Completion:
        preparation = self.predictor.preparation
        frame = preparation.frame(scan.partial, scan.complete)
        completion = self.predictor(scan.partial, frame)
        # The paper scores in its own distorted coordinates.
        view = frame.apply if preparation.protocol == "paper" else np.asarray
        finished = np.concatenate([scan.partial, completion.added])
        scores: dict[str, float] = {}
        for prefix, points in {"": finished, "input_": scan.partial, "raw_": completion.raw}.items():
            if f"{prefix}cd" in metric.columns:
                found = score_completion(view(scan.partial), view(points), view(scan.complete))
                scores |= {prefix + name: value for name, value in found.items()}
        metric.update(scan.number, scores)
        return completion

    def _log_scores(self, split: str, metric: CompletionScores, loader: Any) -> None:
        self.scans = loader.dataset.labels.join(metric.table(), how="inner")
        metric.reset()
        for group, row in summarise(self.scans).iterrows():
            for name in metric.columns if group == "all" else ("cd", "f_score", "input_cd", "input_f_score"):
                key = f"{split}/{name}" if group == "all" else f"{split}/{group}/{name}"
                self.log(key, float(row[name]), prog_bar=key in ("val/cd", "val/input_cd"))


def _network_settings() -> list[str]:
    """The constructor's arguments that go to the network, which are those that default to None."""
    return [name for name, p in inspect.signature(CornCompletion).parameters.items() if p.default is None]
