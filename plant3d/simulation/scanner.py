"""A virtual terrestrial laser scanner."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plant3d.cloud import Cloud
from plant3d.simulation.surfaces import Surface, sample_surfaces

FINEST_STEP = 0.0005  # radians; bounds the size of the depth image


def sight_lines(xyz: np.ndarray, station: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray, int]:
    """Each (N, 3) point's cell in a grid of directions `step` radians apart, its range, and the grid's rows."""
    x, y, z = (xyz - station).T
    # Bearings count from the middle of the scene, so that their seam lies behind the station.
    ahead = np.arctan2(y.mean(), x.mean())
    x, y = x * np.cos(ahead) + y * np.sin(ahead), y * np.cos(ahead) - x * np.sin(ahead)
    level = np.sqrt(x * x + y * y)
    step = max(step, FINEST_STEP)
    column, row = (np.floor(angle / step).astype(int) for angle in (np.arctan2(y, x), np.arctan2(z, level)))
    rows = int(np.ptp(row)) + 2
    return (column - column.min()) * rows + row - row.min(), np.sqrt(level * level + z * z), rows


def visible(
    xyz: np.ndarray, blockers: np.ndarray, station: np.ndarray, step: float, depth: float
) -> np.ndarray:
    """(N,) mask of the points that a station sees past each other and past the (M, 3) `blockers`.

    A point is seen if it lies within `depth` of the nearest point in its cell of directions. A blocker
    shades two cells by two, so that a sparse sample of a leaf is still opaque.
    """
    cell, distance, rows = sight_lines(np.concatenate([xyz, blockers]), station, step)
    nearest = np.full(cell.max() + rows + 2, np.inf, dtype=distance.dtype)
    np.minimum.at(nearest, cell, distance)
    for shift in (1, rows, rows + 1):
        np.minimum.at(nearest, cell[len(xyz) :] + shift, distance[len(xyz) :])
    return distance[: len(xyz)] <= nearest[cell[: len(xyz)]] + depth


@dataclass(frozen=True)
class Scanner:
    """Registered stations that each return the first hit of every beam.

    Attributes:
        stations: (S, 3) positions in metres.
        beam_step: Radians between beams. Returns thin out with range and on surfaces seen edge-on.
        range_noise_m: Standard deviation of the error along each beam.
    """

    stations: np.ndarray
    beam_step: float = 0.0015
    range_noise_m: float = 0.001

    def scan(
        self, target: Sequence[Surface], neighbours: Sequence[Surface], rng: np.random.Generator
    ) -> Cloud:
        """The returns from `target`, with its labels and a `station` attribute. Neighbours only cast shade."""
        centre = np.mean([surface.vertices.mean(axis=(0, 1)) for surface in target], axis=0)
        footprint = self.beam_step * np.linalg.norm(self.stations - centre, axis=1).mean()

        def dense(surfaces: Sequence[Surface], per_footprint: float) -> Cloud:
            area = sum(surface.area() for surface in surfaces)
            return sample_surfaces(surfaces, int(per_footprint * area / footprint**2) + 1, rng)

        plant = dense(target, 4)
        blockers = dense(neighbours, 0.5).xyz if neighbours else np.empty((0, 3))
        hits, positions = [], []
        for station in self.stations:
            # Shade is cast in cells two beams wide, which the samples fill with hardly a gap.
            seen = np.flatnonzero(visible(plant.xyz, blockers, station, 2 * self.beam_step, 4 * footprint))
            beam, distance, _ = sight_lines(plant.xyz, station, self.beam_step)
            hit = seen[np.unique(beam[seen], return_index=True)[1]]
            error = rng.normal(0, self.range_noise_m, len(hit)) / distance[hit]
            positions.append(plant.xyz[hit] + (plant.xyz[hit] - station) * error[:, None])
            hits.append(hit)
        attributes = {name: values[np.concatenate(hits)] for name, values in plant.attributes.items()}
        attributes["station"] = np.repeat(np.arange(len(hits), dtype=np.uint8), [len(hit) for hit in hits])
        return Cloud(np.concatenate(positions), attributes)
