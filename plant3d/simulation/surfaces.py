"""Labelled surfaces, the common form of every simulated plant."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from plant3d.cloud import Cloud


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
        return float(_areas(self.triangles()).sum())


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


def sample_triangles(
    triangles: np.ndarray, count: Callable[[float], int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points (N, 3) in random order, uniform by area, and each one's triangle. `count` gives N for the total area."""
    areas = _areas(triangles).astype(np.float64)
    drawn = rng.multinomial(count(areas.sum()), areas / areas.sum())
    chosen = rng.permutation(np.repeat(np.arange(len(areas)), drawn))
    return np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), len(chosen)), triangles[chosen]), chosen


def _areas(triangles: np.ndarray) -> np.ndarray:
    edges = triangles[:, 1:] - triangles[:, :1]
    return np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
