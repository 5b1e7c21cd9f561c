"""`plant3d complete`: fill in what the scanner missed."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Final

import numpy as np

from plant3d.cloud import Cloud, Unit, UpSetting
from plant3d.errors import InputError, naming
from plant3d.geometry.frames import turned_line
from plant3d.io import read, write
from plant3d.io.paths import Checkpoint, Paths, clouds_by_place, readable
from plant3d.io.results import result_folder
from plant3d.pipelines.batches import (
    MOST_PLANT_POINTS,
    BatchResult,
    OutputNames,
    each_file,
    joined,
    model_workers,
    own_device,
)
from plant3d.pipelines.corn_scans.standing import StandingPlant
from plant3d.predictors.checkpoints import load_model, own_or_bundled
from plant3d.predictors.corn_completion import CornPredictor
from plant3d.processes import Place, torchrun_place

if TYPE_CHECKING:
    from plant3d.tasks import CornCompletion

log = logging.getLogger(__name__)

TASK: Final = "corn_completion"


def complete(
    cloud: Cloud, model: "CornCompletion | CornPredictor | Checkpoint | None" = None, check: bool = True
) -> Cloud:
    """One plant with its gaps filled, in its own coordinates.

    The measured points come first, untouched. Added points are flagged `synthetic`, and carry a `confidence`
    if the network gives one. Points that an earlier completion added are replaced.

    Args:
        cloud: One plant, without ground or pot.
        model: A task, a predictor or a checkpoint's path; by default the bundled model.
        check: Refuse what looks like several plants, or like one on its side.
    """
    if model is None or isinstance(model, str | os.PathLike):
        (model,) = own_or_bundled([], {TASK: model or "bundled"}, "auto")
    assert callable(model)
    return _completed(StandingPlant.of(cloud), model, check)


def _completed(plant: StandingPlant, model: "CornCompletion | CornPredictor", check: bool) -> Cloud:
    if check:
        plant.check(plant.xyz)
    completion = model(plant.xyz[np.argsort(plant.rows)])  # in the file's order, as `evaluate` scores it
    return with_completion(plant.cloud, plant.frame.to_file(completion.added), completion.confidence)


def with_completion(
    cloud: Cloud, added: np.ndarray, confidence: np.ndarray | None, **more: np.ndarray
) -> Cloud:
    """The cloud with (M, 3) added points, their confidences if there are any, and `more` of their attributes."""
    if confidence is None:
        return cloud.with_added(added, more)
    # Measured points are certain, so that a filter on confidence keeps them.
    cloud = replace(cloud, attributes={"confidence": np.ones(len(cloud), np.float32)} | cloud.attributes)
    return cloud.with_added(added, more | {"confidence": confidence})


def complete_files(
    inputs: Paths,
    out: str | Path,
    *,
    checkpoints: Sequence[Checkpoint] = (),
    device: str = "auto",
    unit: Unit | None = None,
    up: UpSetting = "auto",
    check: bool = True,
    pictures: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    share: bool = False,
) -> BatchResult:
    """Complete each file, or each cloud in a folder, into `out`. One that fails does not stop the others.

    An output has its input's name and format, or is LAZ where that format cannot flag added points.
    With `pictures`, a before-and-after PNG lies beside it. With `share`, the processes that torchrun started
    each take some of the files; all of them must call this, and all get the whole result.
    """
    out = Path(out)
    outputs = OutputNames(clouds_by_place(inputs, out))
    if len(checkpoints) > 1:
        raise InputError(f"Completion uses one model, not {len(checkpoints)}. Give --checkpoint once.")
    place = (torchrun_place() if share else None) or Place()
    model = load_model(checkpoints[0] if checkpoints else "bundled", TASK, own_device(device, place))

    def names_of(path: Path) -> list[str]:
        name = outputs.claim(path)
        return [name, f"{name}.png"] if pictures else [name]

    def fill(path: Path) -> tuple[StandingPlant, Cloud]:
        cloud = read(path, unit, up, MOST_PLANT_POINTS)
        with naming(path):
            return (plant := StandingPlant.of(cloud)), _completed(plant, model, check)

    def store(path: Path, filled: tuple[StandingPlant, Cloud]) -> Path:
        (plant, whole), names = filled, names_of(path)
        for line in turned_line(plant.frame, plant.cloud, readable(path.name)):
            log.info("%s", line)
        with results.staged(names) as folder:
            write(whole, folder / names[0])
            if pictures:
                _draw(plant, whole, readable(path.stem), folder / names[1])
        return out / names[0]

    with result_folder(out, overwrite, [*outputs.paths, *checkpoints], place.rank) as results:
        mine = outputs.paths[place.rank :: place.processes]
        free, clashes = each_file(
            lambda path: None, mine, None, 0, lambda path, _: results.check(names_of(path))
        )
        with results.staged([]) as scratch, model_workers(jobs, scheduler, scratch, device):
            written, failures = each_file(fill, list(free), None if place.rank else "Completing", 0.06, store)
        return joined(BatchResult(list(written.values()), clashes + failures), place)


def _draw(plant: StandingPlant, whole: Cloud, name: str, path: Path) -> None:
    from plant3d.report.completions import Example, draw_completions  # matplotlib is slow to import

    draw_completions([Example(name, plant.xyz, plant.frame.to_local(whole.xyz[whole.synthetic]))], path)
