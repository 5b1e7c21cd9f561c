"""The stations of one field scan, merged, checked and stored for tiling."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from plant3d.cloud import Cloud, Unit, UpSetting
from plant3d.errors import InputError, naming
from plant3d.geometry.chunks import check_alike, joined_samples, outer_sample
from plant3d.geometry.field.station_alignment import check_adjacent
from plant3d.geometry.frames import LocalFrame, ScanArea
from plant3d.geometry.ground_side import stood_upright
from plant3d.geometry.measurable import check_precision, invalid_returns, measurable_chunks
from plant3d.geometry.plant.checks import check_extent
from plant3d.geometry.plant.units import SHORTEST_M, check_height, relief
from plant3d.geometry.tiles import TiledPoints

MESH_POINTS_PER_M2 = 20_000
LAS_ANGLE_STEP = 0.006  # degrees
FINEST = 0.0015  # of the plants' height: closer points tell the models nothing more


class FieldScan:
    """Local coordinates are in metres with z up, and near zero, so that float32 holds them.

    Attributes:
        points: All measured points, in local coordinates, with tags for `station_of` and `slant_of`.
        stations: The stations' names: files, or the scans in an E57 file.
        sample: A few points from everywhere, in the files' coordinates, with every numeric attribute's extremes.
        outermost: The same with the points that are `set_aside`.
        height: About how tall the plants are, in metres; `tallest` is of the tallest things.
    """

    def __init__(
        self, paths: Sequence[Path], scratch: Path, unit: Unit | None, up: UpSetting, check: bool
    ) -> None:
        self.paths, self._unit, self._up = paths, unit, up
        self.points = TiledPoints(scratch)
        samples: list[Cloud] = []
        seen: dict[str, list[np.ndarray]] = {}
        aside: list[Cloud] = []
        for path, whole, measured in self.chunks("Reading"):
            if len(unmeasured := set_aside(whole, measured)):
                aside.append(outer_sample(unmeasured))
            if not len(chunk := whole if measured.all() else whole.select(measured)):
                continue
            if not samples:
                with naming(path):
                    self.frame = LocalFrame.near(chunk)
            samples.append(outer_sample(chunk))
            check_alike(samples[0], chunk, paths[0], path)
            # The reader numbers an E57 file's scans, and never mixes two in a chunk.
            several = path.suffix.lower() == ".e57" and "scan" in chunk.attributes
            name = f"scan {chunk.attributes['scan'][0]} of {path}" if several else str(path)
            seen.setdefault(name, []).append(samples[-1].xyz)
            self.points.append(self.frame.to_local(chunk.xyz), _tags(chunk, list(seen).index(name)))
        if not samples:
            raise InputError(
                f"{paths[0]} holds only added or withheld points and noise. Give the scan itself."
            )
        self.sample, self.outermost = joined_samples(samples), joined_samples(samples + aside)
        with naming(paths[0]):
            check_extent(self.sample.xyz)
            self.frame = stood_upright(replace(self.frame, crs=self.sample.crs), self.sample, self.points)
            self.stations, views = list(seen), [self.frame.to_local(np.concatenate(p)) for p in seen.values()]
            self.area = ScanArea(self.frame, np.concatenate(views)[:, :2])
            # Station by station, or two that lie one above the other would pass for giants.
            usual, self.tallest = np.quantile([relief(view) for view in views], 0.75, axis=0).tolist()
            self.height = usual if usual > SHORTEST_M else self.tallest  # most of a scan may be bare ground
            check_precision(self.sample.xyz, self.frame, max(self.tallest, SHORTEST_M))
            crop = " If the unit is right, crop the scan to the field."
            check_height(self.height, self.sample.unit, "what stands on the ground would be about", crop)
        if check:
            check_adjacent(np.array([[view.min(axis=0), view.max(axis=0)] for view in views]), self.stations)
        self.points.index(FINEST * self.height)

    def chunks(self, doing: str) -> Iterator[tuple[Path, Cloud, np.ndarray]]:
        """The files in pieces, with the mask of the measured points. `points` holds each piece that has any."""
        with tqdm(desc=doing, unit=" points", unit_scale=True, disable=None, leave=False) as progress:
            for path in self.paths:
                for chunk, measured in measurable_chunks(path, self._unit, self._up, MESH_POINTS_PER_M2):
                    yield path, chunk, measured
                    progress.update(len(chunk))


def _tags(chunk: Cloud, station: int) -> np.ndarray:
    """(N,) the station, and in the top byte the cosine of a first return's scan angle."""
    given = chunk.attributes
    degrees = (
        given["scan_angle"] * LAS_ANGLE_STEP if "scan_angle" in given else given.get("scan_angle_rank", 0)
    )
    first = given.get("return_number", np.ones(len(chunk))) <= 1
    return station + ((255 * np.cos(np.radians(degrees)).clip(0.1) * first).round().astype(np.uint32) << 24)


def station_of(tags: np.ndarray) -> np.ndarray:
    return tags & (2**24 - 1)


def slant_of(tags: np.ndarray) -> np.ndarray:
    """(N,) the cosine of a first return's angle from the vertical, or 1 if that is unknown; 0 for a later return."""
    return (tags >> 24) / 255


def set_aside(chunk: Cloud, measured: np.ndarray) -> Cloud:
    """The points that are not measured but go on to the output: those that have a place, and that no model added."""
    if measured.all():
        return chunk.select(slice(0))
    return chunk.select(~(measured | chunk.synthetic | invalid_returns(chunk.xyz)))
