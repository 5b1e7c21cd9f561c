"""The grass model: a shoot is a stem that carries blades and spikes. Lengths are in metres, angles in radians.

It holds no randomness and knows no species; a species is a way of choosing these parameters.
"""

from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from plant3d.geometry.plant.leaves import INSERTION_SHARE
from plant3d.simulation.surfaces import Part, Surface, tube

BLADE_ROWS, BLADE_COLUMNS = 49, 9


@dataclass(frozen=True)
class Curve:
    """The centre line of an organ.

    Attributes:
        node: Where it leaves the stem, as a share of the stem's length.
        azimuth: Its direction about the stem, anticlockwise from +x.
        angle: Its angle from the stem at its base.
        droop: How much further it bends away by its tip.
        droop_at: Where, from 0 to 1, it bends most.
        droop_spread: Over what share of its length it bends: small values make a kink.
        sweep: How far its tip turns sideways.
        wobble: Amplitudes of further, shorter bends.
    """

    node: float
    length: float
    azimuth: float
    angle: float
    droop: float = 0.0
    droop_at: float = 0.5
    droop_spread: float = 0.4
    sweep: float = 0.0
    wobble: tuple[float, ...] = ()

    def bend(self, places: np.ndarray) -> np.ndarray:
        """The share of `droop` that is reached at these places along it, from 0 to 1."""
        turns = np.arctan((np.append([0, 1], places) - self.droop_at) / self.droop_spread)
        return (turns[2:] - turns[0]) / (turns[1] - turns[0])

    def trace(self, rows: int) -> tuple[np.ndarray, Rotation]:
        """(rows, 3) positions from the base, and rotations that take z along the curve and y across it."""
        s = np.linspace(0, 1, rows)
        pitch = self.angle + self.droop * self.bend(s)
        for order, amplitude in enumerate(self.wobble, start=2):
            pitch = pitch + amplitude * np.sin(order * np.pi * s)
        angles = np.column_stack([np.full(rows, self.azimuth), pitch, self.sweep * s**1.5])
        frames = Rotation.from_euler("ZYX", angles)
        steps = np.diff(cumulative_trapezoid(frames.apply([0, 0, 1]), axis=0, initial=0), axis=0)
        steps *= self.length / (rows - 1) / np.linalg.norm(steps, axis=1, keepdims=True)
        return np.vstack([np.zeros(3), steps.cumsum(axis=0)]), frames


@dataclass(frozen=True)
class Blade:
    """A leaf blade.

    Attributes:
        width: Its greatest width when laid flat.
        base_width: Its width at the collar, as a share of `width`.
        widest_at: Where, from 0 to 1, it is widest.
        taper: The power of the taper to the tip: larger is blunter.
        fold: The angle by which each half rises from the midrib.
        curl: How much further the margins curl up, or down if negative.
        roll: The share of its length over which it still wraps the stem or the whorl.
        twist: Its turn about the midrib by the tip.
        wave: The height of the margins' waves, as a share of the local width.
        wave_count: Waves along the left and the right margin.
        wave_phase: Their phases.
    """

    midrib: Curve
    width: float
    base_width: float = 0.5
    widest_at: float = 0.4
    taper: float = 2.2
    fold: float = 0.3
    curl: float = 0.0
    roll: float = 0.08
    twist: float = 0.0
    wave: float = 0.0
    wave_count: tuple[float, float] = (5.0, 5.0)
    wave_phase: tuple[float, float] = (0.0, 0.0)

    def vertices(self) -> np.ndarray:
        """(rows, columns, 3) about the blade's base, for a vertical stem. The middle column is the midrib."""
        s = np.linspace(0, 1, BLADE_ROWS)[:, None]
        u = np.linspace(-1, 1, BLADE_COLUMNS)
        widening = 1 - (1 - self.base_width) * (1 - s / self.widest_at) ** 2
        narrowing = 1 - np.abs((s - self.widest_at) / (1 - self.widest_at)) ** self.taper
        width = self.width * np.where(s < self.widest_at, widening, narrowing)
        # The cross-section is integrated from its slope, so that curling never changes the flat width.
        middle = (u[1:] + u[:-1]) / 2
        slope = np.sign(middle) * self.fold * (1 - 0.6 * s) + middle * (
            self.curl + 2.2 * np.exp(-s / self.roll)
        )
        section = np.pad(np.exp(1j * slope).cumsum(axis=1), ((0, 0), (1, 0))) / (BLADE_COLUMNS - 1)
        section -= section[:, [BLADE_COLUMNS // 2]]
        side = (u > 0).astype(int)
        phase = 2 * np.pi * np.take(self.wave_count, side) * s + np.take(self.wave_phase, side)
        section += 1j * self.wave * u**2 * np.sin(phase + np.sin(0.43 * phase)) * (1 - np.exp(-s / self.roll))
        section *= width * np.exp(1j * self.twist * s**1.3)
        midrib, frames = self.midrib.trace(BLADE_ROWS)
        axes = frames.as_matrix()[:, None]
        return (
            midrib[:, None] + section.real[..., None] * axes[..., 1] - section.imag[..., None] * axes[..., 0]
        )


@dataclass(frozen=True)
class Spike:
    """A spindle: an ear, or one branch of a tassel. `bumps` is how far spikelets stand out, in radii."""

    axis: Curve
    radius: float
    part: Part
    bumps: float = 0.0

    def vertices(self) -> np.ndarray:
        """(rows, columns, 3) about the spike's base, for a vertical stem."""
        profile = np.sin(np.pi * np.linspace(0.08, 0.99, 16)) ** 0.7 * (
            1 + self.bumps * (-1) ** np.arange(16)
        )
        return tube(self.axis.trace(16)[0], self.radius * profile, azimuth=self.axis.azimuth)


@dataclass(frozen=True)
class Shoot:
    """One stem, wrapped in its sheaths, with its organs. Blades are listed from the lowest up.

    Attributes:
        radii: The stem's radius at even steps from its base to its top.
        flattening: The stem's thickness across `plane`, as a share of that along it.
        plane: The azimuth of the plane in which the leaves alternate.
    """

    stem: Curve
    radii: tuple[float, ...]
    blades: tuple[Blade, ...]
    spikes: tuple[Spike, ...] = ()
    flattening: float = 1.0
    plane: float = 0.0

    def surfaces(self) -> list[Surface]:
        """The stem, then the blades, then the spikes. The stem starts at the origin, and z is up."""
        axis = self.stem.trace(33)[0]
        s = np.linspace(0, 1, len(axis))
        radius = np.interp(s, np.linspace(0, 1, len(self.radii)), self.radii)
        tangent = np.gradient(axis, axis=0)

        def place(vertices: np.ndarray, curve: Curve) -> np.ndarray:
            *state, reach = (np.interp(curve.node, s, v) for v in (*axis.T, *tangent.T, radius))
            tilt = Rotation.align_vectors([state[3:]], [[0, 0, 1]])[0].as_matrix()
            outward = np.array([np.cos(curve.azimuth), np.sin(curve.azimuth), 0])
            return (vertices + 0.9 * reach * outward) @ tilt.T + state[:3]

        return [
            Surface(tube(axis, radius, self.flattening, self.plane), Part.STEM),
            *(
                Surface(place(b.vertices(), b.midrib), Part.LEAF, i)
                for i, b in enumerate(self.blades, start=1)
            ),
            *(Surface(place(spike.vertices(), spike.axis), spike.part) for spike in self.spikes),
        ]


def shoot_traits(shoot: Shoot) -> tuple[dict[str, float], list[dict[str, float]]]:
    """Exact traits of the plant and of each leaf, named as the columns of `plants.csv` and `leaves.csv`."""
    surfaces = shoot.surfaces()
    leaves = [
        {
            "leaf": surface.organ,
            "length_m": blade.midrib.length,
            "width_m": blade.width,
            "area_m2": surface.area(),
            "angle_deg": _insertion_angle(blade.midrib),
            "azimuth_deg": float(np.degrees(blade.midrib.azimuth) % 360),
            "base_height_m": float(surface.vertices[0, BLADE_COLUMNS // 2, 2]),
        }
        for blade, surface in zip(shoot.blades, surfaces[1:], strict=False)
    ]
    plant = {
        "height_m": max(float(surface.vertices[..., 2].max()) for surface in surfaces),
        "stem_diameter_m": shoot.radii[0] * (1 + shoot.flattening),
        "leaf_count": len(leaves),
        "leaf_area_m2": sum(leaf["area_m2"] for leaf in leaves),
    }
    return plant, leaves


def _insertion_angle(midrib: Curve) -> float:
    x, y, z = midrib.trace(101)[0][round(100 * INSERTION_SHARE)]
    return float(np.degrees(np.arctan2(np.hypot(x, y), z)))
