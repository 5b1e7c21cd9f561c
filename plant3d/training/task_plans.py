"""Each task's classes."""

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

# Settings of the DataModules that the task gives them.
FROM_THE_MODEL = {
    "organs",
    "objects",
    "inputs",
    "input_points",
    "target_points",
    "image_size",
    "normalisation",
}


@dataclass(frozen=True)
class TaskPlan:
    """What `plant3d.fit` needs to know of a task.

    Attributes:
        linked: Settings of the data that the model is given too.
        unused: Settings of the data that mean nothing to this task.
    """

    module: type[Task[Any]]
    data: Callable[..., PlantData[Any, Any]]
    linked: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()


TASKS = {
    plan.module.task: plan
    for plan in (
        TaskPlan(CornCompletion, CornDataModule, linked=("protocol",)),
        TaskPlan(CornOrgans, CornDataModule, unused=("protocol",)),
        TaskPlan(CitrusLAI, CitrusDataModule),
        TaskPlan(CitrusDetection, DetectionDataModule),
        TaskPlan(WheatDetection, DetectionDataModule),
        TaskPlan(WheatReconstruction, WheatDataModule),
    )
}
