"""Training and scoring the estimators of a tree's leaf area index."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import l1_loss, mse_loss

from plant3d.errors import InputError
from plant3d.models.lai.base import Normalisation, Trees, log_lai
from plant3d.models.lai.paper import ActivationName
from plant3d.models.settings import named, with_defaults
from plant3d.predictors.checkpoints import load_model
from plant3d.predictors.lai import NETWORKS, LaiPredictor, TreeScan, lai_scores
from plant3d.report.agreement import draw_agreement
from plant3d.tasks.base import Task
from plant3d.tasks.schedules import Schedule

if TYPE_CHECKING:
    from plant3d.datamodules.citrus_lai import PreparedTrees, Reading

TRAINING_SETTINGS = ("network", "lr", "lr_schedule", "loss", "pretrained_backbone")
FORGIVEN = 0.8


class CitrusLAI(Task):
    """Estimates a tree's leaf area index from its cloud, its image, or both.

    A network setting left at None takes the network's published value. One that it does not use is an error.

    Args:
        network: The paper's vpnet, vovnet or pcnet; canopy_fusion; calibrated, which corrects the bundled
            canopy_fusion as `plant3d orchard` does; or the baseline, ridge.
        lr: The highest learning rate.
        lr_schedule: `constant`, as in the paper; `halve`; or `decay`, which falls to nothing by the last step.
        loss: l1 or l2; or within_site, which mostly forgives the error that a site's trees share, since a
            calibration will remove it.
        pretrained_backbone: Start a timm backbone from ImageNet's weights, which are downloaded.
        width: The network's base width, with which all its layers scale.
        backbone: vpnet and vovnet: vovnet27_slim, or the name of any timm network.
        image_size: vpnet and vovnet: side of the image, in pixels.
        input_points: vpnet and pcnet: points given to the network.
        activation: vpnet and pcnet: that of PCNet's convolutions.
        normalisation: vpnet and pcnet: `minmax` scales each tree by the paper's Eq. 4; `shared` keeps the trees'
            sizes; `none` gives raw coordinates and colours.
    """

    task = "citrus_lai"
    monitor = "val/mae"
    val_columns = test_columns = ("reading", "lai", "lai_low", "lai_high")
    grouped_columns = ("mae",)
    curves = (("train/loss",), ("val/mae", "val/mse"), ("val/r2",))
    predictor: LaiPredictor

    def __init__(
        self,
        network: str = "vpnet",
        lr: float = 1e-3,
        lr_schedule: Schedule = "constant",
        loss: Literal["l1", "l2", "within_site"] = "l1",
        pretrained_backbone: bool = False,
        width: int | None = None,
        backbone: str | None = None,
        image_size: int | None = None,
        input_points: int | None = None,
        activation: ActivationName | None = None,
        normalisation: Normalisation | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        training = {name: given.pop(name) for name in TRAINING_SETTINGS}
        settings = with_defaults(named(NETWORKS, network), network, given)
        if pretrained_backbone and "backbone" not in settings:
            raise InputError(f"The network {network} has no backbone. Leave out --model.pretrained_backbone.")
        super().__init__(training | settings)
        self.build(settings)
        self.usual_lai = np.nan

    def forward(self, trees: Sequence[TreeScan]) -> pd.DataFrame:
        """Each tree's `lai`, its 90% interval, and whether it is `outside_range`."""
        return self.predictor(trees)

    def on_fit_start(self) -> None:
        super().on_fit_start()
        network, known = self.predictor.network, self._trees("train")
        if self.fresh and self.hparams["pretrained_backbone"]:
            network.image.load_pretrained(self.hparams["backbone"])  # type: ignore[operator, union-attr]
        if self.fresh:
            network.load_bundled(lambda: load_model("bundled", self.task).network)
        if not self.trainer.ckpt_path:
            network.adapt(
                self.predictor.stack(known.inputs), torch.tensor(known.lai, device=self.device), self.fresh
            )
        self.usual_lai = float(known.lai.mean())

    def losses(self, trees: Trees, lai: Tensor) -> dict[str, Tensor]:
        estimate = self.predictor.network(trees)
        if self.hparams["loss"] != "within_site":
            return {"loss": (l1_loss if self.hparams["loss"] == "l1" else mse_loss)(estimate, lai)}
        errors = log_lai(estimate, 0.5) - log_lai(lai, 0.5)  # nearly relative, as a site's own error is
        together = (trees["site"][:, None] == trees["site"]).to(lai)
        return {"loss": (errors - FORGIVEN * together @ errors / together.sum(dim=1)).square().mean()}

    def score(self, scan: "Reading", columns: tuple[str, ...]) -> tuple[dict[str, float], None]:
        return {"reading": scan.lai} | self.predictor.estimate([scan.inputs]).iloc[0].to_dict(), None

    def calibrate_predictor(self) -> None:
        train, val = self._trees("train"), self._trees("val")
        estimate, reading = (
            log_lai(torch.tensor(self.scans[name].to_numpy())) for name in ("lai", "reading")
        )
        self.predictor.calibrate(
            train.inputs + val.inputs, np.append(train.lai, val.lai), (estimate - reading).numpy()
        )

    def pooled(self, scans: pd.DataFrame) -> dict[str, float]:
        reading = scans["reading"].to_numpy()
        return lai_scores(scans["lai"].to_numpy(), reading) | {
            "constant_mae": np.abs(reading - self.usual_lai).mean(),
            "covered": scans["reading"].between(scans["lai_low"], scans["lai_high"]).mean(),
        }

    def draw_examples(self, path: Path, caption: str) -> None:
        draw_agreement({self.hparams["network"]: self.scans}, path, caption)

    def _trees(self, split: str) -> "PreparedTrees":
        data: Any = self.trainer.datamodule  # type: ignore[attr-defined]
        return data.scored(split)
