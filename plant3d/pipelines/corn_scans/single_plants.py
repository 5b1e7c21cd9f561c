"""`plant3d traits`: measure plants that each have a file of their own."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from plant3d.cloud import Cloud, Unit, UpSetting
from plant3d.errors import InputError, naming
from plant3d.geometry.measurable import ASSUMED_METRES, assumes_metres
from plant3d.geometry.plant.checks import check_extent
from plant3d.geometry.plant.pots import find_pot
from plant3d.geometry.plant.traits import Traits
from plant3d.geometry.plant.units import check_height
from plant3d.geometry.sampling import random_subset
from plant3d.io import read, staged_results, write
from plant3d.io.paths import Checkpoint, Paths, clouds_by_place, distinct_names
from plant3d.pipelines.batches import MOST_PLANT_POINTS, OutputNames, each_file, plant_pool
from plant3d.pipelines.corn_scans.completion import with_completion
from plant3d.pipelines.corn_scans.flags import plant_flags, stance_flags
from plant3d.pipelines.corn_scans.standing import StandingPlant
from plant3d.pipelines.corn_scans.tables import Measured, TraitResults, placed, trait_tables, write_results
from plant3d.pipelines.file_names import LEAVES, PLANTS, REPORT
from plant3d.pipelines.trials.dates import iso_date
from plant3d.predictors.corn_organs import FOREIGN
from plant3d.predictors.phenotyper import Phenotyper
from plant3d.report.trait_page import preview

MOST_TURNS = 6


@dataclass(frozen=True)
class Measurement:
    """One plant's labelled cloud, its figures in `plants.csv` and `leaves.csv`, and its flags."""

    cloud: Cloud
    traits: Traits
    leaves: list[Traits]
    flags: tuple[str, ...] = ()


def measure(
    cloud: Cloud, complete: bool = True, models: Phenotyper | None = None, check: bool = True
) -> Measurement:
    """Complete, label and measure one plant, potted or not.

    The cloud comes back with its added points, and an `organ` attribute: 0 on the stem, 1 and up on the leaves from
    the lowest, and -1 on the pot, the ground, strays and points that are not measured.
    An `organ` that it had becomes `input_organ`.

    Args:
        complete: Fill the gaps first.
        models: Other models than the bundled ones, from `Phenotyper.load`.
        check: Refuse what looks like several plants, like one on its side, or like no plant.
    """
    return _measure(StandingPlant.of(cloud), complete, models or Phenotyper.load(complete=complete), check)


def _measure(scan: StandingPlant, complete: bool, models: Phenotyper, check: bool) -> Measurement:
    cloud, frame = scan.cloud, scan.frame
    low, high = np.quantile(scan.xyz[random_subset(len(scan.xyz), 4096), 2], [0.002, 0.998])
    pot, soil = find_pot(scan.xyz)
    plant = scan.xyz[~pot]
    check_extent(plant)
    if check:
        scan.check(plant)
    check_height(high - low, cloud.unit, "the plant would be")
    found = (models if complete else replace(models, completer=None))(plant, soil)
    flags = stance_flags(scan) + plant_flags(found.traits, found.leaves)
    if check and (not found.leafy or {"up_unsure", "untraced_leaves"} <= set(flags)):
        raise InputError(
            "This does not look like corn: it has no stem with blades on it. If it is, pass --no-check."
        )

    organ = np.full(len(cloud), FOREIGN, np.int16)
    organ[scan.rows[~pot]] = found.organ
    earlier = {"input_organ": cloud.attributes["organ"]} if "organ" in cloud.attributes else {}
    cloud = replace(cloud, attributes=earlier | cloud.attributes | {"organ": organ})
    confidence = found.confidence if np.isfinite(found.confidence).any() else None
    cloud = with_completion(cloud, frame.to_file(found.added), confidence, organ=found.added_organ)
    row = placed(found.traits, [found.traits["x"], found.traits["y"], low], frame)
    return Measurement(cloud, row, found.leaves, flags)


def traits(
    inputs: Paths,
    out: str | Path,
    *,
    complete: bool = True,
    date: str | datetime.date | None = None,
    checkpoints: Sequence[Checkpoint] = (),
    device: str = "auto",
    unit: Unit | None = None,
    up: UpSetting = "auto",
    check: bool = True,
    overwrite: bool = False,
) -> TraitResults:
    """Write `plants.csv`, `leaves.csv`, `report.html` and each labelled cloud. A file that fails stops no other."""
    out, day = Path(out), iso_date(date)
    outputs = OutputNames(clouds_by_place(inputs, out), by_stem=True)
    models = Phenotyper.load(checkpoints, device, complete)
    clouds = set(outputs.names.values())
    if reserved := [name for name in clouds if name.lower() in (PLANTS, LEAVES)]:
        raise InputError(f"{reserved[0]} is the name of a table that this command writes. Rename that cloud.")

    def one(path: Path) -> tuple[Measured, bool, bool, str]:
        name, cloud = outputs.claim(path), read(path, unit, up, MOST_PLANT_POINTS)
        with naming(path):
            made = _measure(scan := StandingPlant.of(cloud), complete, models, check)
        write(made.cloud, folder / name)
        shown = made.cloud.select(made.cloud.attributes["organ"] != FOREIGN)
        view = preview(scan.frame.to_local(shown.xyz), shown.attributes["organ"], shown.synthetic)
        turned = scan.frame.up_name if scan.up else "z"
        return (
            Measured(made.traits, made.leaves, view, made.flags),
            cloud.simulated,
            assumes_metres(cloud),
            turned,
        )

    with staged_results(
        out, [PLANTS, LEAVES, REPORT, *clouds], overwrite, [*outputs.paths, *checkpoints]
    ) as folder:
        with plant_pool() as pool:
            done, failures = each_file(one, outputs.paths, "Measuring", pool)
        if not done:
            return TraitResults(failures=failures)
        plants, simulated, assumed, turned = zip(*done.values(), strict=True)
        names = [Path(outputs.names[path]).with_name(path.stem) for path in outputs.paths]
        labels = dict(zip(outputs.paths, distinct_names(names), strict=True))
        results = trait_tables(pd.DataFrame({"plant": [labels[path] for path in done]}), plants, day)
        results.failures, results.report = failures, out / REPORT
        results.summary += [ASSUMED_METRES] * any(assumed)
        results.summary += _turns(turned, [labels[path] for path in done])
        write_results(results, plants, list(done), float(np.mean(simulated)), folder)
    return results


def _turns(ups: Sequence[str], names: Sequence[str]) -> list[str]:
    """A line for each way up, other than z, that was found."""
    lines = []
    for up, turned in pd.Series(names).groupby(np.array(ups)):
        some = ", ".join(turned[:3]) + f" and {len(turned) - 3} more" * (len(turned) > 3)
        lines += [f"Took {up} as up for {some}."] * (up != "z")
    return lines[:MOST_TURNS] + [f"And {len(lines) - MOST_TURNS} other ways up."] * (len(lines) > MOST_TURNS)
