"""The grass model through given organs: the reverse of growing it. Lengths are in any one unit, and z is up."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from plant3d.io.datasets.box_labels import EAR, FOLDED
from plant3d.simulation.grass import Curve, Shoot, Spike
from plant3d.simulation.surfaces import Part
from plant3d.simulation.wheat.growth import Grass, wheat_blade

BENDS = np.linspace(0.2, 0.9, 8)
MOST_SHOOTS = 6
SAME_STEM, SAME_LEAN = 0.012, 0.07  # in the plant's heights, and as a tangent


class Organ(NamedTuple):
    """A centre line (K, 3) from its base, in even steps and relative to the plant's foot; a width; and a class."""

    line: np.ndarray
    width: float
    kind: int


def fit_grass(organs: Sequence[Organ]) -> Grass:
    """A plant with these leaves and ears, on as few stems as reach them all."""
    height = max(max(organ.line[:, 2].max(), organ.width) for organ in organs)
    groups: list[list[Organ]] = []
    for organ in sorted(organs, key=lambda organ: -organ.line[0, 2]):
        x, _, z = organ.line[0]
        misses = [abs(_stem_line(group, height, np.array([z]))[0, 0] - x) for group in groups]
        if len(groups) == MOST_SHOOTS or min(misses, default=np.inf) < SAME_STEM * height + SAME_LEAN * max(
            z, 0
        ):
            groups[int(np.argmin(misses))].append(organ)
        else:
            groups.append([organ])
    groups = [group[::-1] for group in groups]
    folded = tuple(organ.kind == FOLDED for group in groups for organ in group if organ.kind != EAR)
    return Grass(tuple(_shoot(group, height) for group in groups), folded, (0.0,) * len(folded))


def fit_curve(line: np.ndarray, node: float = 0.0) -> Curve:
    """The curve in one vertical plane that best follows the (K, 3) line."""
    steps, (x, y) = np.diff(line, axis=0), (line - line[0])[:, :2].sum(axis=0)
    azimuth, lengths = np.arctan2(y, x), np.linalg.norm(steps, axis=1).clip(min=1e-9)
    pitch = np.unwrap(np.arctan2(steps[:, :2] @ [np.cos(azimuth), np.sin(azimuth)], steps[:, 2]))
    places = (lengths.cumsum() - lengths / 2) / lengths.sum()
    fits = []
    for droop_at in BENDS:
        curve = Curve(
            node, float(lengths.sum()), float(azimuth), 0.0, droop_at=float(droop_at), droop_spread=0.3
        )
        terms = np.column_stack([np.ones(len(places)), curve.bend(places)])
        angle, droop = np.linalg.lstsq(terms, pitch)[0]
        fits.append((np.sum((terms @ [angle, droop] - pitch) ** 2), replace(curve, angle=angle, droop=droop)))
    return min(fits, key=lambda fit: fit[0])[1]


def _stem_line(group: Sequence[Organ], height: float, levels: np.ndarray) -> np.ndarray:
    """(N, 3) at these levels, of a stem from the foot that bends a little to pass the organs' bases."""

    def terms(z: np.ndarray) -> np.ndarray:
        return np.column_stack([z / height, (z / height) ** 2])

    bases = np.array([organ.line[0] for organ in group])
    known = terms(bases[:, 2])
    weights = np.linalg.solve(known.T @ known + np.diag([1e-4, 1e-2]), known.T @ bases[:, :2])
    return np.column_stack([terms(levels) @ weights, levels])


def _shoot(group: Sequence[Organ], height: float) -> Shoot:
    top = max(group[-1].line[0, 2], 0.01 * height)
    stem = fit_curve(_stem_line(group, height, np.linspace(0, top, 7)))
    tangents, blades, spikes = np.gradient(stem.trace(33)[0], axis=0), [], []
    for organ in group:
        node = float(np.clip(organ.line[0, 2] / top, 0, 1))
        upright = Rotation.align_vectors([[0, 0, 1]], [tangents[round(32 * node)]])[0]
        curve = fit_curve(upright.apply(organ.line), node)
        if organ.kind == EAR:
            spikes.append(Spike(curve, organ.width / 2, Part.EAR, bumps=0.16))
        else:
            blades.append(wheat_blade(curve, organ.width, opened=0.3 if organ.kind == FOLDED else 1.0))
    radius = 0.22 * float(np.median([organ.width for organ in group]))
    return Shoot(stem, (radius, radius), tuple(blades), tuple(spikes))
