"""`plant3d traits`: measure plants that each have a file of their own."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from plant3d.cloud import Axis, Cloud, Unit
from plant3d.errors import InputError, naming
from plant3d.geometry.pots import find_pot
from plant3d.geometry.sampling import random_subset
from plant3d.geometry.single_plant import check_extent, check_single_plant, horizontal, metric_matrix
from plant3d.geometry.traits import Traits
from plant3d.geometry.units import check_height
from plant3d.io import find_clouds, read, staged_results, write
from plant3d.io.paths import Paths
from plant3d.pipelines.batches import MOST_PLANT_POINTS, OutputNames, plant_pool
from plant3d.pipelines.completion import with_completion
from plant3d.pipelines.trait_tables import (
    LEAVES,
    PLANTS,
    REPORT,
    Measured,
    TraitResults,
    iso_date,
    trait_tables,
    write_results,
)
from plant3d.predictors.organs import FOREIGN
from plant3d.predictors.phenotyper import Phenotyper
from plant3d.report.trait_page import preview


@dataclass(frozen=True)
class Measurement:
    """One plant's labelled cloud, its row of `plants.csv`, and its rows of `leaves.csv`."""

    cloud: Cloud
    traits: Traits
    leaves: list[Traits]


def measure(
    cloud: Cloud, complete: bool = True, models: Phenotyper | None = None, check: bool = True
) -> Measurement:
    """Complete, label and measure one upright plant, potted or not.

    The cloud comes back with its added points, and an `organ` attribute: 0 on the stem, 1 and up on the leaves from
    the lowest, and -1 on the pot and ground. An `organ` that it had becomes `input_organ`.

    Args:
        complete: Fill the gaps first.
        models: Other models than the bundled ones, from `Phenotyper.load`.
        check: Refuse what looks like several plants, or like one on its side.
    """
    models = models or Phenotyper.load(complete=complete)
    cloud = cloud.select(~cloud.synthetic)
    check_extent(cloud.xyz)
    matrix, origin = metric_matrix(cloud), cloud.xyz[0]
    xyz = (cloud.xyz - origin) @ matrix
    low, high = np.quantile(xyz[random_subset(len(xyz), 4096), 2], [0.002, 0.998])
    pot, soil = find_pot(xyz)
    plant = xyz[~pot]
    check_extent(plant)
    if check:
        check_single_plant(plant, cloud.up)
    check_height(high - low, cloud.unit, "the plant would be")
    found = (models if complete else replace(models, completer=None))(plant, soil)

    organ = np.full(len(cloud), FOREIGN, np.int16)
    organ[~pot] = found.organ
    earlier = {"input_organ": cloud.attributes["organ"]} if "organ" in cloud.attributes else {}
    cloud = replace(cloud, attributes=earlier | cloud.attributes | {"organ": organ})
    back = np.linalg.inv(matrix)
    confidence = found.confidence if np.isfinite(found.confidence).any() else None
    cloud = with_completion(cloud, found.added @ back + origin, confidence, organ=found.added_organ)
    x, y = horizontal([found.traits["x"], found.traits["y"], 0] @ back + origin, cloud.up).tolist()
    return Measurement(cloud, found.traits | {"x": x, "y": y}, found.leaves)


def traits(
    inputs: Paths,
    out: str | Path,
    *,
    complete: bool = True,
    date: str | datetime.date | None = None,
    checkpoints: Sequence[str | Path] = (),
    device: str = "auto",
    unit: Unit | None = None,
    up: Axis = "z",
    check: bool = True,
    overwrite: bool = False,
) -> TraitResults:
    """Write `plants.csv`, `leaves.csv`, `report.html` and each labelled cloud. A file that fails stops no other."""
    out, day, outputs = Path(out), iso_date(date), OutputNames(find_clouds(inputs), by_stem=True)
    models = Phenotyper.load(checkpoints, device, complete)
    clouds = set(outputs.names.values())
    if reserved := [name for name in clouds if name.lower() in (PLANTS, LEAVES)]:
        raise InputError(f"{reserved[0]} is the name of a table that this command writes. Rename that cloud.")
    with staged_results(out, [PLANTS, LEAVES, REPORT, *clouds], overwrite) as folder:

        def one(path: Path) -> tuple[Measured, bool] | str:
            try:
                name, cloud = outputs.claim(path), read(path, unit, up, MOST_PLANT_POINTS)
                with naming(path):
                    made = measure(cloud, complete, models, check)
                write(made.cloud, folder / name)
            except InputError as error:
                return str(error)
            shown = made.cloud.select(made.cloud.attributes["organ"] != FOREIGN)
            view = preview(shown.xyz @ metric_matrix(shown), shown.attributes["organ"], shown.synthetic)
            return Measured(made.traits, made.leaves, view), cloud.simulated

        with plant_pool() as pool:
            work = tqdm(
                pool.map(one, outputs.paths),
                "Measuring",
                len(outputs.paths),
                False,
                unit="plant",
                disable=None,
            )
            outcomes = dict(zip(outputs.paths, work, strict=True))
        done = {path: outcome for path, outcome in outcomes.items() if not isinstance(outcome, str)}
        failures = [outcome for outcome in outcomes.values() if isinstance(outcome, str)]
        if not done:
            return TraitResults(failures=failures)
        plants, simulated = zip(*done.values(), strict=True)
        results = trait_tables(pd.DataFrame({"plant": [path.stem for path in done]}), plants, day)
        results.failures, results.report = failures, out / REPORT
        write_results(results, plants, list(done), float(np.mean(simulated)), folder)
    return results
