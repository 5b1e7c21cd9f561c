"""`plant3d traits`: measure plants that each have a file of their own, or a file a date."""

import datetime
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from plant3d.cloud import Unit, UpSetting
from plant3d.errors import InputError, naming
from plant3d.geometry.measurable import ASSUMED_METRES, assumes_metres
from plant3d.io import read, staged_results, write
from plant3d.io.outputs import file_stems
from plant3d.io.paths import Checkpoint, Paths, clouds_by_place, distinct_names
from plant3d.pipelines.batches import MOST_PLANT_POINTS, OutputNames, each_file, model_workers
from plant3d.pipelines.corn_scans.series import (
    check_series,
    growth_table,
    named_by_path,
    read_manifest,
    tracked,
)
from plant3d.pipelines.corn_scans.single_plants import Examined
from plant3d.pipelines.corn_scans.tables import (
    GROWTH,
    Measured,
    TraitResults,
    corn_comparisons,
    preview_of,
    trait_tables,
    write_results,
)
from plant3d.pipelines.file_names import LEAVES, PLANTS, REPORT
from plant3d.pipelines.trials.dates import iso_date
from plant3d.predictors.phenotyper import PLANT_SECONDS, Phenotyper
from plant3d.workers import share_out

MOST_TURNS = 6


class Written(NamedTuple):
    """What is kept of a scan once its cloud is on disk."""

    measured: Measured
    simulated: bool
    assumes_metres: bool
    up: str


def traits(
    inputs: Paths,
    out: str | Path,
    *,
    complete: bool = True,
    date: str | datetime.date | None = None,
    track: bool = False,
    labels: bool = False,
    manifest: str | Path | None = None,
    reference: str | Path | None = None,
    group: str | None = None,
    checkpoints: Sequence[Checkpoint] = (),
    device: str = "auto",
    unit: Unit | None = None,
    up: UpSetting = "auto",
    check: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> TraitResults:
    """Write `plants.csv`, `leaves.csv`, `report.html` and each labelled cloud. A file that fails stops no other.

    Args:
        track: With a folder a plant and a scan a date, leaves keep their numbers, and `growth.csv` is written.
        labels: Measure by each input's own `organ`, and label nothing.
        manifest: Each `file`'s `plant` and `date`, in place of its path. Its other columns are copied into the tables.
        reference: Hand measurements by `plant`, and perhaps `leaf` and `date`, for `agreement.csv`.
        group: A column of the manifest, for `groups.csv`.
    """
    out, places = Path(out), clouds_by_place(inputs, Path(out))
    table, outputs = _catalogue(places, Path(manifest) if manifest else None, iso_date(date), track)
    comparisons = corn_comparisons(reference, group)
    comparisons.find_group(table.columns.drop(["plant", "date"], errors="ignore"), "--manifest")
    clouds, tables = set(outputs.names.values()), [PLANTS, LEAVES, *[GROWTH] * track, *comparisons.names]
    if reserved := [name for name in clouds if name.lower() in tables]:
        raise InputError(f"{reserved[0]} is the name of a table that this command writes. Rename that cloud.")
    models = Phenotyper.load(checkpoints, device, complete)

    given = [*places, manifest, reference, *checkpoints]
    with staged_results(out, [*tables, REPORT, *clouds], overwrite, given) as folder:
        job = _Job(outputs, folder, models, unit, up, check, labels)
        with model_workers(jobs, scheduler, folder, device):
            if track:
                done, failures = job.follow(table.assign(path=outputs.paths))
            else:
                done, failures = each_file(job.measure, outputs.paths, "Measuring", PLANT_SECONDS)
        if not done:
            return TraitResults(failures=failures)
        table = table.set_axis(outputs.paths).loc[list(done)].reset_index(drop=True)
        plants, simulated, assumed, turned = zip(*done.values(), strict=True)
        results = trait_tables(table, plants)
        results.failures, results.report = failures, out / REPORT
        results.summary += [ASSUMED_METRES] * any(assumed) + _turns(turned, list(table["plant"]))
        if track:
            lasting = [
                name for name in table if name != "date" and table.groupby("plant")[name].nunique().max() <= 1
            ]
            results.growth = growth_table(results.plants, results.leaves, lasting)
        write_results(results, plants, list(done), float(np.mean(simulated)), comparisons, folder)
    return results


@dataclass(frozen=True)
class _Job:
    outputs: OutputNames
    folder: Path
    models: Phenotyper
    unit: Unit | None
    up: UpSetting
    check: bool
    labels: bool

    def examine(self, path: Path) -> Examined:
        self.outputs.claim(path)
        cloud = read(path, self.unit, self.up, MOST_PLANT_POINTS)
        with naming(path):
            return Examined.of(cloud, self.models, self.check, self.labels)

    def write(self, path: Path, examined: Examined) -> Written:
        made, scan = examined.measurement(), examined.scan
        write(made.cloud, self.folder / self.outputs.names[path])
        measured = Measured(made.traits, made.leaves, preview_of(examined.xyz, examined.found), made.flags)
        return Written(
            measured, scan.cloud.simulated, assumes_metres(scan.cloud), scan.frame.up_name if scan.up else "z"
        )

    def measure(self, path: Path) -> Written:
        return self.write(path, self.examine(path))

    def follow(self, scans: pd.DataFrame) -> tuple[dict[Path, Written], list[str]]:
        """Each worker takes a plant at a time, so that only that one's scans are held."""
        series = [list(own["path"]) for _, own in scans.sort_values("date").groupby("plant")]
        seconds = PLANT_SECONDS * len(scans) / len(series)
        made = list(share_out(self._follow_one, zip(series), len(series), "Following", seconds))
        done = {path: written for own, _ in made for path, written in own.items()}
        return done, [failure for _, failures in made for failure in failures]

    def _follow_one(self, paths: list[Path]) -> tuple[dict[Path, Written], list[str]]:
        series, failures = each_file(self.examine, paths, None, PLANT_SECONDS)
        ups = Counter(one.scan.frame.up for one in series.values() if one.scan.up and one.scan.up.sure)
        usual = next((up for up, count in ups.items() if 2 * count > len(paths)), None)
        # A plant stands in its scanner the same way every day, which settles a date that is unsure.
        unsure = [path for path, one in series.items() if one.scan.up and not one.scan.up.sure]
        if usual and unsure:
            again = each_file(replace(self, up=usual).examine, unsure, None, PLANT_SECONDS)[0]
            series |= {path: replace(one, flags=("mended",)) for path, one in again.items()}
        followed = (
            list(series.values())
            if self.labels or not series
            else tracked(list(series.values()), self.models)
        )
        return dict(zip(series, map(self.write, series, followed), strict=True)), failures


def _catalogue(
    places: dict[Path, Path], manifest: Path | None, date: str | None, track: bool
) -> tuple[pd.DataFrame, OutputNames]:
    """Each file's row of labels, and the name of its cloud."""
    paths, outputs = list(places), OutputNames(places, by_stem=True)
    names = distinct_names([Path(outputs.names[path]).with_name(path.stem) for path in paths])
    table = named_by_path(places) if track else pd.DataFrame({"plant": names, "date": date})
    if manifest:
        given = read_manifest(manifest, paths)
        table = given.combine_first(table)[["plant", *given.columns[2:], "date"]]
    if track:
        check_series(table, paths)
        folders = dict(zip(table["plant"].unique(), file_stems(table["plant"].unique()), strict=True))
        homes = (
            place.parent if place.parent.as_posix() == plant else Path(folders[plant])
            for place, plant in zip(places.values(), table["plant"], strict=True)
        )
        dated = table.assign(name=[path.name for path in paths]).duplicated(["plant", "name"], keep=False)
        files = (
            f"{day}_{path.name}" if alike else path.name
            for path, day, alike in zip(paths, table["date"], dated, strict=True)
        )
        outputs = OutputNames(
            {path: home / name for path, home, name in zip(paths, homes, files, strict=True)}, by_stem=True
        )
    return (table if table["date"].notna().any() else table.drop(columns="date")), outputs


def _turns(ups: Sequence[str], names: Sequence[str]) -> list[str]:
    """A line for each way up, other than z, that was found."""
    lines = []
    for up, turned in pd.Series(names).groupby(np.array(ups)):
        plants = turned.unique()
        some = ", ".join(plants[:3]) + f" and {len(plants) - 3} more" * (len(plants) > 3)
        lines += [f"Took {up} as up for {some}."] * (up != "z")
    return lines[:MOST_TURNS] + [f"And {len(lines) - MOST_TURNS} other ways up."] * (len(lines) > MOST_TURNS)
