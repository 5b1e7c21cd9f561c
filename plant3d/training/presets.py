"""Each task's classes, and its default settings by network and preset."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from plant3d.datamodules import CitrusDataModule, CornDataModule, DetectionDataModule, WheatDataModule
from plant3d.datamodules.base import PlantData
from plant3d.tasks import (
    CitrusDetection,
    CitrusLAI,
    CornCompletion,
    CornOrgans,
    WheatDetection,
    WheatReconstruction,
)
from plant3d.tasks.base import Task

Settings = dict[str, Any]
PRESETS = ("paper", "small")


@dataclass(frozen=True)
class TaskPlan:
    """What `plant3d.fit` needs to know of a task.

    Attributes:
        networks: Default settings by network and preset. The first network is the default.
        linked: Settings of the data that the model is given too.
        large: Whether the published batches need more memory than a laptop has.
        unused: Settings of the data that mean nothing to this task.
    """

    module: type[Task]
    data: Callable[..., PlantData[Any]]
    networks: dict[str, dict[str, Settings]]
    linked: tuple[str, ...] = ()
    large: bool = False
    unused: tuple[str, ...] = ()


def _paper(
    lr: float, batch_size: int, epochs: int, schedule: str = "constant", check_every: int = 5
) -> Settings:
    """The network's constructor already has the published size."""
    return {
        "model.lr": lr,
        "model.lr_schedule": schedule,
        "data.batch_size": batch_size,
        "trainer.max_epochs": epochs,
        "trainer.check_val_every_n_epoch": check_every,
    }


def _decaying(lr: float, batch_size: int, samples: int, epochs: int = 5, **network: Any) -> Settings:
    """A run of our own length, whose rate falls to nothing; `network` overrides the published size."""
    return {
        "model.lr": lr,
        "model.lr_schedule": "decay",
        "data.batch_size": batch_size,
        "data.samples_per_epoch": samples,
        "trainer.max_epochs": epochs,
    } | {f"model.{name}": value for name, value in network.items()}


def _grnet(**sizes: Any) -> dict[str, Settings]:
    aids = {"grid_bias": -6.0, "occupancy_threshold": 2.0, "grid_only_share": 0.8, "offset_scale": 0.02}
    sizes |= {"width": 8, "grid_extent": 0.64, "coarse_points": 1024, "target_points": 8192}
    small = _decaying(1e-2, 4, 1600, 4, optimizer="muon", **sizes, **aids)
    return {"paper": _paper(1e-4, 32, 300, "halve"), "small": small}


_LEAF_COMPLETER = {"data.simulated_share": 0.4, "trainer.gradient_clip_val": 5.0}
_ORGAN_LABELLER = {"data.simulated_share": 0.5, "trainer.gradient_clip_val": 2.0}
_FEW_LEAVES = {"data.simulated_photos": 800, "data.mosaic": 0.1}
_CLOSED_FORM = {preset: {"trainer.max_epochs": 0} for preset in PRESETS}


def _citrus(lr: float, **sizes: Any) -> dict[str, Settings]:
    small = _decaying(1e-3, 16, 320, epochs=20, **sizes) | {"data.simulated_trees": 330}
    return {"paper": _paper(lr, 16, 500, check_every=1), "small": small}


TASKS = {
    CornCompletion.task: TaskPlan(
        CornCompletion,
        CornDataModule,
        linked=("protocol",),
        large=True,
        networks={
            "msgrnet_oa": _grnet(fusion_kernel=1),
            "msgrnet": _grnet(fusion_kernel=1),
            "grnet_oa": _grnet(),
            "grnet": _grnet(),
            "pcn": {
                "paper": _paper(1e-4, 32, 300),
                "small": _decaying(1e-3, 8, 1000, width=16, target_points=4096),
            },
            "shape_inversion": {  # every validation scan takes a whole inversion
                "paper": _paper(1e-4, 32, 2000, check_every=2000),
                "small": _decaying(
                    1e-3, 8, 8000, epochs=1, width=16, inversion_steps=15, inversion_starts=64
                ),
            },
            "seedformer": {
                "paper": _paper(1e-3, 48, 400),
                "small": _decaying(1e-3, 4, 560, width=16, input_points=512, target_points=4096),
            },
            "pmpnet_pp": {
                "paper": _paper(1e-3, 16, 400),
                "small": _decaying(1e-3, 8, 1600, epochs=2, width=16, input_points=1024, target_points=8192),
            },
            "leaf_completer": {  # ours has no paper: that preset is the bundled model's recipe
                "paper": _decaying(2e-3, 8, 4400, epochs=36, lr_cycle_steps=11000, second_from=14850)
                | _LEAF_COMPLETER
                | {"data.simulated_plants": 2000, "trainer.check_val_every_n_epoch": 4},
                "small": _decaying(3e-3, 8, 1600, width=96, second_depth=0) | _LEAF_COMPLETER,
            },
        },
    ),
    CornOrgans.task: TaskPlan(
        CornOrgans,
        CornDataModule,
        unused=("protocol",),
        networks={
            "organ_labeller": {  # as above, `paper` is the bundled model's recipe
                "paper": _decaying(1.5e-3, 8, 3200, epochs=6)
                | _ORGAN_LABELLER
                | {"data.simulated_plants": 2000},
                "small": _decaying(1.5e-3, 8, 800) | _ORGAN_LABELLER,
            }
        },
    ),
    CitrusLAI.task: TaskPlan(
        CitrusLAI,
        CitrusDataModule,
        networks={
            "vpnet": _citrus(1e-3, width=16, image_size=64, input_points=512),
            "vovnet": _citrus(1e-5, width=16, image_size=64),
            "pcnet": _citrus(1e-5, width=16, input_points=512),
            "canopy_fusion": {  # `paper` is the bundled model's recipe
                "paper": _decaying(3e-3, 32, 64000, epochs=1, loss="within_site")
                | {"data.simulated_trees": 3000, "data.simulated_orchards": 250, "data.by_site": True},
                "small": _decaying(3e-3, 16, 320, epochs=20) | {"data.simulated_trees": 330},
            },
            "calibrated": _CLOSED_FORM,
            "ridge": _CLOSED_FORM,
        },
    ),
    CitrusDetection.task: TaskPlan(
        CitrusDetection,
        DetectionDataModule,
        networks={
            "yolov5s": {
                "paper": _decaying(0.01, 16, 640, epochs=300) | {"trainer.check_val_every_n_epoch": 5},
                "small": _decaying(4e-3, 8, 1600, epochs=4, width=16, image_size=224, optimizer="muon"),
            }
        },
    ),
    WheatDetection.task: TaskPlan(
        WheatDetection,
        DetectionDataModule,
        networks={
            "yolov4": {
                "paper": _decaying(0.0013, 16, 5000, epochs=200, multi_scale=True)
                | {"data.simulated_photos": 5000, "trainer.check_val_every_n_epoch": 5},
                "small": _decaying(
                    4e-3, 8, 1600, epochs=4, width=8, depth=1, image_size=192, optimizer="muon"
                )
                | _FEW_LEAVES,
            },
            "cascade": {  # `paper` is the bundled model's recipe
                "paper": _decaying(2.5e-3, 10, 6000, epochs=8, image_size=448)
                | {"data.simulated_photos": 9000, "data.mosaic": 0.0, "data.favour_rare": True},
                "small": _decaying(4e-3, 8, 1000, epochs=4, image_size=320) | _FEW_LEAVES,
            },
            "yolov5s": {
                "paper": _decaying(3e-3, 12, 12000, epochs=4, width=16, image_size=288, optimizer="muon")
                | {"data.simulated_photos": 5000, "data.mosaic": 0.0},
                "small": _decaying(4e-3, 8, 2000, epochs=4, width=16, image_size=224, optimizer="muon")
                | _FEW_LEAVES,
            },
        },
    ),
    WheatReconstruction.task: TaskPlan(
        WheatReconstruction,
        WheatDataModule,
        networks={
            "attngan_points": {
                "paper": _paper(2e-4, 20, 1200, check_every=50) | {"data.studio_share": 1.0},
                "small": _decaying(3e-3, 16, 48000, epochs=1, width=8, image_size=64, image_encoder="small")
                | {"model.optimizer": "muon", "model.damsm_lr": 4e-3, "model.points_lr": 3e-3}
                | {"model.steady": True, "model.damsm_weight": 0.2}
                | {"data.studio_share": 1.0, "data.simulated_plants": 1200},
            },
            "grass_parameters": {  # `paper` is the bundled model's recipe
                "paper": _decaying(3e-3, 24, 30_000, epochs=3)
                | {"data.simulated_plants": 10000, "data.studio_share": 0.5},
                "small": _decaying(3e-3, 16, 16_000, epochs=1) | {"data.simulated_plants": 1200},
            },
        },
    ),
}
