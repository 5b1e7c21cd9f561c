"""Labelled surfaces, the common form of every simulated plant."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from plant3d.cloud import Cloud
from plant3d.geometry.meshes import sample_triangles, triangle_areas


class Part(IntEnum):
    """Values of a simulated cloud's `part` attribute."""

    STEM = 0
    LEAF = 1
    EAR = 2
    TASSEL = 3
    GROUND = 4
    EQUIPMENT = 5


@dataclass(frozen=True)
class Surface:
    """A sheet or tube: (rows, columns, 3) vertices in metres.

    `organ` is a leaf's number, and `plant` the plant's number in a plot; otherwise they are 0.
    """

    vertices: np.ndarray
    part: Part
    organ: int = 0
    plant: int = 0

    def triangles(self) -> np.ndarray:
        """(T, 3, 3) corners."""
        v = self.vertices
        a, b, c, d = v[:-1, :-1], v[1:, :-1], v[1:, 1:], v[:-1, 1:]
        return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)

    def area(self) -> float:
        """One-sided area in m²."""
        return float(triangle_areas(self.triangles()).sum())


def tube(
    axis: np.ndarray, radius: np.ndarray, flattening: float = 1.0, azimuth: float = 0.0, sides: int = 12
) -> np.ndarray:
    """(rows, sides + 1, 3) vertices around a (rows, 3) axis, `flattening` times as thick across `azimuth` as along."""
    tangent = np.gradient(axis, axis=0)
    tangent /= np.linalg.norm(tangent, axis=1, keepdims=True)
    along = np.cross([-np.sin(azimuth), np.cos(azimuth), 0], tangent)
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    turn = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    ring = along[:, None] * np.cos(turn) + flattening * np.cross(tangent, along)[:, None] * np.sin(turn)
    return axis[:, None] + radius[:, None, None] * ring


def sample_surfaces(surfaces: Sequence[Surface], count: int, rng: np.random.Generator) -> Cloud:
    """`count` points in random order, uniform by area, with `organ`, `part` and, in a plot, `plant` attributes."""
    meshes = [surface.triangles() for surface in surfaces]
    xyz, chosen = sample_triangles(np.concatenate(meshes), lambda _: count, rng)
    owner = np.repeat(np.arange(len(surfaces)), [len(mesh) for mesh in meshes])[chosen]
    labels = {
        "organ": np.array([surface.organ for surface in surfaces], np.uint8),
        "part": np.array([surface.part for surface in surfaces], np.uint8),
    }
    if any(surface.plant for surface in surfaces):
        labels["plant"] = np.array([surface.plant for surface in surfaces], np.uint32)
    return Cloud(xyz, {name: values[owner] for name, values in labels.items()})
