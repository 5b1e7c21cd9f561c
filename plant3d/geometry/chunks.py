"""What is kept of a scan that is read in pieces, from one file or many."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from plant3d.cloud import Cloud, join_columns
from plant3d.errors import InputError
from plant3d.geometry.sampling import random_subset
from plant3d.io.crs import parse_crs

SAMPLE_A_CHUNK = 20_000


def joined_samples(samples: Sequence[Cloud]) -> Cloud:
    return replace(
        samples[0],
        xyz=np.concatenate([sample.xyz for sample in samples]),
        attributes=join_columns([sample.attributes | {"synthetic": sample.synthetic} for sample in samples]),
        crs=next((sample.crs for sample in samples if sample.crs), None),
        unit_assumed=all(sample.unit_assumed for sample in samples),
    )


def outer_sample(chunk: Cloud) -> Cloud:
    """A few points, among them those with the extremes of each axis and numeric attribute."""
    numeric = {name: values for name, values in chunk.attributes.items() if values.dtype.kind in "biuf"}
    columns = [*chunk.xyz.T, *(values for values in numeric.values() if values.ndim == 1)]
    extremes = [find(column) for column in columns for find in (np.argmin, np.argmax)]
    return replace(chunk, attributes=numeric).select(
        np.union1d(random_subset(len(chunk), SAMPLE_A_CHUNK), extremes)
    )


def check_alike(first: Cloud, other: Cloud, first_path: Path, path: Path) -> None:
    systems = parse_crs(first.crs), parse_crs(other.crs)
    if (all(systems) and systems[0] != systems[1]) or (first.unit, first.z_unit) != (
        other.unit,
        other.z_unit,
    ):
        raise InputError(f"{first_path} and {path} differ in CRS or unit. Export them in the same one.")
