"""`plant3d complete`: fill in what the scanner missed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from plant3d.cloud import Axis, Cloud, Unit
from plant3d.errors import InputError, naming
from plant3d.geometry.single_plant import check_extent, check_single_plant, upright_matrix
from plant3d.io import find_clouds, read, write
from plant3d.io.paths import Paths
from plant3d.pipelines.batches import MOST_PLANT_POINTS, BatchResult, OutputNames, joined, own_device
from plant3d.predictors.checkpoints import bundled_model, load_model
from plant3d.predictors.corn import CornPredictor
from plant3d.processes import Place, torchrun_place

if TYPE_CHECKING:
    from plant3d.tasks import CornCompletion

TASK = "corn_completion"


def complete(
    cloud: Cloud, model: "CornCompletion | CornPredictor | str | Path | None" = None, check: bool = True
) -> Cloud:
    """One plant with its gaps filled, in its own coordinates.

    The measured points come first, untouched. Added points are flagged `synthetic`, and carry a `confidence`
    if the network gives one. Points that an earlier completion added are replaced.

    Args:
        cloud: One upright plant, without ground or pot.
        model: A task, a predictor or a checkpoint's path; by default the bundled model.
        check: Refuse what looks like several plants, or like one on its side.
    """
    if model is None:
        model = bundled_model(TASK, "auto")
    elif isinstance(model, str | Path):
        model = load_model(model, TASK, "auto")
    if cloud.synthetic.any():
        cloud = cloud.select(~cloud.synthetic)
    matrix = upright_matrix(cloud)
    xyz = cloud.xyz @ matrix
    check_extent(xyz)
    if check:
        check_single_plant(xyz, cloud.up)
    completion = model(xyz)
    return with_completion(cloud, completion.added @ np.linalg.inv(matrix), completion.confidence)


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
    checkpoints: Sequence[str | Path] = (),
    device: str = "auto",
    unit: Unit | None = None,
    up: Axis = "z",
    check: bool = True,
    pictures: bool = False,
    overwrite: bool = False,
    share: bool = False,
) -> BatchResult:
    """Complete each file, or each cloud in a folder, into `out`. One that fails does not stop the others.

    An output has its input's name and format, or is LAZ where that format cannot flag added points.
    With `pictures`, a before-and-after PNG lies beside it. With `share`, the processes that torchrun started
    each take some of the files; all of them must call this, and all get the whole result.
    """
    paths = find_clouds(inputs)
    if len(checkpoints) > 1:
        raise InputError(f"Completion uses one model, not {len(checkpoints)}. Give --checkpoint once.")
    if Path(out).exists() and not Path(out).is_dir():
        raise InputError(f"{out} is a file. Give a folder to --out.")
    place = (torchrun_place() if share else None) or Place()
    model = load_model(checkpoints[0] if checkpoints else "bundled", TASK, own_device(device, place))
    result = BatchResult()
    outputs = OutputNames(paths)
    mine = outputs.paths[place.rank :: place.processes]
    for path in tqdm(mine, desc="Completing", unit="plant", disable=bool(place.rank) or None, leave=False):
        try:
            target = Path(out, outputs.claim(path))
            picture = target.with_name(f"{target.name}.png")
            for output in (target, picture) if pictures else (target,):
                if output.exists() and not overwrite:
                    raise InputError(f"{output} exists. Choose another --out, or pass --overwrite.")
            cloud = read(path, unit, up, MOST_PLANT_POINTS)
            with naming(path):
                whole = complete(cloud, model, check)
            write(whole, target, overwrite=overwrite)
            result.written.append(target)
            if pictures:
                _draw(whole, path.stem, picture)
        except InputError as error:
            result.failures.append(str(error))
    return joined(result, place)


def _draw(whole: Cloud, name: str, path: Path) -> None:
    from plant3d.report.completions import Example, draw_completions  # matplotlib is slow to import

    xyz = whole.xyz @ upright_matrix(whole)
    draw_completions([Example(name, xyz[~whole.synthetic], xyz[whole.synthetic])], path)
