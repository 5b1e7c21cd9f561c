"""Triangle meshes as points."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plant3d.cloud import Cloud, join_columns


def triangle_areas(triangles: np.ndarray) -> np.ndarray:
    """(T, 3, 3) corners to (T,)."""
    edges = triangles[:, 1:] - triangles[:, :1]
    return np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2


def sample_triangles(
    triangles: np.ndarray, count: Callable[[float], int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points (N, 3) in random order, uniform by area, and each one's triangle. `count` gives N for the total area."""
    areas = triangle_areas(triangles).astype(np.float64)
    drawn = rng.multinomial(count(areas.sum()), areas / areas.sum())
    chosen = rng.permutation(np.repeat(np.arange(len(areas)), drawn))
    return np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), len(chosen)), triangles[chosen]), chosen


def with_surface_points(mesh: Cloud, metres: np.ndarray, count: Callable[[float], int]) -> Cloud:
    """The mesh's vertices, then points on its faces, flagged `on_face`, with their nearest corner's attributes.

    Args:
        metres: (3, 3) from the mesh's coordinates to metres.
        count: The number of points for an area in m².
    """
    assert mesh.faces is not None
    origin, vertices = mesh.xyz[0], replace(mesh, faces=None)
    triangles = ((mesh.xyz - origin) @ metres)[mesh.faces]
    if not triangle_areas(triangles).sum() > 0:
        return vertices
    points, chosen = sample_triangles(triangles, count, np.random.default_rng(0))
    corner = np.square(triangles[chosen] - points[:, None]).sum(axis=2).argmin(axis=1)
    inherited = vertices.select(mesh.faces[chosen, corner]).attributes
    attributes = join_columns(
        [
            mesh.attributes | {"on_face": np.zeros(len(mesh), bool)},
            inherited | {"on_face": np.ones(len(points), bool)},
        ]
    )
    return replace(
        vertices, xyz=np.vstack([mesh.xyz, points @ np.linalg.inv(metres) + origin]), attributes=attributes
    )
