"""Writing a field's labelled points, in the scan's coordinates and with its attributes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from plant3d.cloud import Cloud
from plant3d.io import write
from plant3d.io.clouds.las import write_chunks
from plant3d.io.outputs import file_stems
from plant3d.pipelines.corn_scans.field_plants import FieldPlants
from plant3d.pipelines.corn_scans.field_scan import FieldScan, set_aside
from plant3d.predictors.corn_organs import FOREIGN

EXPORTED = np.dtype([("xyz", np.float64, 3), ("organ", np.int16)])


def write_plants(
    scan: FieldScan, plants: FieldPlants, order: list[int], path: Path, spill: Path | None
) -> None:
    """All plants' measured points, in the files' order, then the added ones. `order` lists stems by plant number.

    Withheld points and noise stay, with the plant number 0.
    With `spill`, each plant's measured points also go to a file there, for `export_plants`.
    """
    numbers = np.zeros(max(order) + 1, np.uint32)
    numbers[order] = np.arange(1, len(order) + 1)

    def chunks() -> Iterator[Cloud]:
        pieces = count()
        for _, chunk, measured in scan.chunks("Writing"):
            yield _labelled(set_aside(chunk, measured), 0, FOREIGN)
            if not measured.any():
                continue
            slots = scan.points.slots_of(next(pieces))
            rows = np.flatnonzero(plants.organ[slots] >= 0)
            slots = slots[rows]
            labelled = _labelled(
                chunk.select(np.flatnonzero(measured)[rows]), numbers[plants.stem[slots]], plants.organ[slots]
            )
            if spill:
                _spill(labelled, spill)
            yield labelled
        for stem in order:
            added = plants.added[stem]
            yield _labelled(
                Cloud(scan.frame.to_file(added.xyz)), numbers[stem], added.organ, added.confidence
            )

    some_added = scan.frame.to_file(np.concatenate([plants.added[stem].xyz[:1] for stem in order]))
    like = _labelled(scan.outermost, len(order), 1).with_added(some_added)
    write_chunks(chunks(), like, path)


def export_plants(scan: FieldScan, names: Mapping[int, object], spill: Path, folder: Path) -> None:
    """A LAZ file for each plant number, with model-labelled organs, named as safely as its name allows."""
    for number, safe in zip(names, file_stems(names.values()), strict=True):
        records = np.fromfile(spill / f"{number}.plant", EXPORTED)
        marks = {"simulated": np.ones(len(records), np.uint8)} if scan.sample.simulated else {}
        cloud = replace(scan.sample, xyz=records["xyz"], attributes={"organ": records["organ"]} | marks)
        write(cloud, folder / f"{safe}.laz")


def _labelled(
    cloud: Cloud, plant: np.ndarray | int, organ: np.ndarray | int, confidence: np.ndarray | None = None
) -> Cloud:
    """Points are added ones if they have a `confidence`. An attribute whose name we need gets `input_` before it."""
    size = len(cloud)
    ours: dict[str, np.ndarray] = {
        "plant": np.full(size, plant, np.uint32),
        "organ": np.full(size, organ, np.int16),
        "confidence": np.full(size, 1 if confidence is None else confidence, np.float32),
    }
    theirs = {f"input_{name}" if name in ours else name: values for name, values in cloud.attributes.items()}
    return replace(cloud, attributes=theirs | ours | {"synthetic": np.full(size, confidence is not None)})


def _spill(cloud: Cloud, folder: Path) -> None:
    order = np.argsort(cloud.attributes["plant"], kind="stable")
    records = np.empty(len(cloud), EXPORTED)
    records["xyz"], records["organ"] = cloud.xyz[order], cloud.attributes["organ"][order]
    numbers, starts = np.unique(cloud.attributes["plant"][order], return_index=True)
    for number, part in zip(numbers, np.split(records, starts[1:]), strict=False):
        with (folder / f"{number}.plant").open("ab") as file:
            part.tofile(file)
