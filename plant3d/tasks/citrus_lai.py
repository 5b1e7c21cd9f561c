"""Training and scoring the estimators of a tree's leaf area index."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import l1_loss, mse_loss

from plant3d.datamodules.base import PlantData
from plant3d.datamodules.citrus_lai import PreparedTrees, Reading
from plant3d.errors import InputError
from plant3d.metrics.lai import LaiScores
from plant3d.metrics.regression import lai_scores
from plant3d.models.lai.base import Trees, log_lai
from plant3d.models.lai.own import OwnEstimator
from plant3d.models.lai.vovnet import ImageEncoder
from plant3d.models.registry import Network
from plant3d.predictors.checkpoints import load_model
from plant3d.predictors.lai import LaiPredictor, TreeScan
from plant3d.report.agreement import draw_agreement
from plant3d.tasks.base import Task
from plant3d.tasks.schedules import Schedule

FORGIVEN = 0.8


class CitrusLAI(Task[LaiPredictor]):
    """Estimates a tree's leaf area index from its cloud, its image, or both.

    A network's settings are the parameters of its constructor, such as `width`. One left out takes its published
    value, and one that the network does not have is an error.

    Args:
        network: The paper's vpnet, vovnet or pcnet; canopy_fusion; calibrated, which corrects the bundled
            canopy_fusion as `plant3d orchard` does; or the baseline, ridge; or your own module.
        lr: The highest learning rate.
        lr_schedule: `constant`, as in the paper; `halve`; or `decay`, which falls to nothing by the last step.
        loss: l1 or l2; or within_site, which mostly forgives the error that a site's trees share, since a
            calibration will remove it.
        pretrained_backbone: Start a timm backbone from ImageNet's weights, which are downloaded.
    """

    task = "citrus_lai"
    monitor = "val/mae"
    val_columns = test_columns = ("reading", "lai", "lai_low", "lai_high")
    grouped_columns = ("mae",)
    curves = (("train/loss",), ("val/mae", "val/mse"), ("val/r2",))

    def __init__(
        self,
        network: Network = "vpnet",
        lr: float = 1e-3,
        lr_schedule: Schedule = "constant",
        loss: Literal["l1", "l2", "within_site"] = "l1",
        pretrained_backbone: bool = False,
        **network_settings: Any,
    ) -> None:
        training = {
            "lr": lr,
            "lr_schedule": lr_schedule,
            "loss": loss,
            "pretrained_backbone": pretrained_backbone,
        }
        super().__init__(network, training, network_settings)
        if pretrained_backbone and not isinstance(getattr(self.network, "image", None), ImageEncoder):
            raise InputError(
                f"The network {self.hparams['network']} has no backbone. Leave out --model.pretrained_backbone."
            )
        self.batch_scores = LaiScores()
        self.usual_lai = np.nan

    def forward(self, trees: Trees | Tensor | Sequence[TreeScan]) -> Any:
        """The network's (B,) for a batch; or for `TreeScan`s a table of `lai`, its 90% interval and `outside_range`."""
        if isinstance(trees, dict | Tensor):
            return self.predictor.network(self._named(trees))
        return self.predictor(trees)

    def prepare(self, data: PlantData[Any, Any], fitting: bool = False) -> None:
        if fitting:  # surveys are compared at the training trees' density
            data.setup("fit")
            densities = torch.tensor([tree.density or 0.0 for tree in data.plants["train"]])
            self.predictor.densities.copy_(torch.stack(densities.aminmax()) * densities.all())
            self.predictor.knows_photos.fill_(any(tree.photographed for tree in data.plants["train"]))
        super().prepare(data, fitting)

    def on_fit_start(self) -> None:
        super().on_fit_start()
        network = self.predictor.network
        if self.fresh and self.hparams["pretrained_backbone"]:
            network.image.load_pretrained(self.hparams["backbone"])  # type: ignore[operator, union-attr]
        if self.fresh:
            network.load_bundled(lambda: load_model("bundled", "citrus_lai").network)
        if self.plant_data:
            known = self._trees("train")
            if not self.trainer.ckpt_path:
                lai = torch.tensor(known.lai, device=self.device)
                network.adapt(self.predictor.stack(known.inputs), lai, self.fresh)
            self.usual_lai = float(known.lai.mean())
        elif not any(parameter.requires_grad for parameter in self.parameters()):
            raise InputError(
                f"{self.hparams['network']} is fitted to all trees at once. Give it a CitrusDataModule."
            )

    def losses(self, batch: Trees | Tensor, lai: Tensor) -> dict[str, Tensor]:
        trees, network = self._named(batch), self.predictor.network
        if isinstance(network, OwnEstimator) and (own := network.own_losses(network.arguments(trees), lai)):
            return own
        estimate = network(trees)
        lai = lai.flatten().to(estimate.dtype)
        if self.hparams["loss"] != "within_site":
            return {"loss": (l1_loss if self.hparams["loss"] == "l1" else mse_loss)(estimate, lai)}
        errors = log_lai(estimate, 0.5) - log_lai(lai, 0.5)  # nearly relative, as a site's own error is
        together = (trees["site"][:, None] == trees["site"]).to(lai)
        return {"loss": (errors - FORGIVEN * together @ errors / together.sum(dim=1)).square().mean()}

    def score(self, scan: Reading, columns: tuple[str, ...]) -> tuple[dict[str, float], None]:
        return {"reading": scan.lai} | self.predictor.estimate([scan.inputs]).iloc[0].to_dict(), None

    def score_batch(self, trees: Trees | Tensor, lai: Tensor) -> None:
        self.batch_scores.update(self(trees), lai)

    def predict_scan(self, scan: Reading) -> pd.DataFrame:
        return self.predictor.estimate([scan.inputs])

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

    def _trees(self, split: str) -> PreparedTrees:
        assert self.plant_data is not None
        return self.plant_data.scored(split)

    def _named(self, trees: Trees | Tensor) -> Trees:
        """A lone tensor is the one input of a network that has no other."""
        inputs = self.predictor.network.inputs
        if isinstance(trees, Tensor) and len(inputs) != 1:
            raise InputError(f"This network takes a dictionary of {' and '.join(inputs or ['statistics'])}.")
        return {inputs[0]: trees} if isinstance(trees, Tensor) else trees
