"""A plot of maize on uneven ground, with the tripods and target spheres of a scanning day."""

from dataclasses import dataclass, replace

import numpy as np

from plant3d.cloud import Cloud
from plant3d.geometry.terrain import lowest_in_cell
from plant3d.simulation.corn.maize import grow_maize
from plant3d.simulation.grass import shoot_traits
from plant3d.simulation.scanner import Scanner
from plant3d.simulation.surfaces import Part, Surface, sample_surfaces, tube

STATION_HEIGHT_M, STATION_DISTANCE_M = 1.7, 1.2
SPHERE_RADIUS_M = 0.0725
STRAY_SHARE = 0.0005
FOOTPRINT_M = 0.006


@dataclass(frozen=True)
class Field:
    """A plot's surfaces, its (4, 3) scanner stations, and the exact traits of its plants and leaves."""

    surfaces: list[Surface]
    stations: np.ndarray
    plants: list[dict[str, float]]
    leaves: list[dict[str, float]]

    def scan(self, rng: np.random.Generator, beam_step: float = 0.002, noise_m: float = 0.0015) -> Cloud:
        """All four stations' returns, with their true labels, and a few stray points in the air."""
        cloud = Scanner(self.stations, beam_step, noise_m).scan(self.surfaces, [], rng)
        stray = rng.random(len(cloud)) < STRAY_SHARE
        return replace(cloud, xyz=cloud.xyz + stray[:, None] * rng.normal(0, 0.2, cloud.xyz.shape))

    def scan_from_above(
        self,
        rng: np.random.Generator,
        returns_per_m2: float = 1000,
        angle_deg: float = 0.0,
        noise_m: float = 0.01,
    ) -> Cloud:
        """The first returns of parallel beams, as from a drone's LiDAR, at an angle from the vertical."""
        surfaces = [surface for surface in self.surfaces if surface.part != Part.EQUIPMENT]
        cloud = sample_surfaces(surfaces, int(3 * sum(s.area() for s in surfaces) / FOOTPRINT_M**2), rng)
        aimed = cloud.xyz[:, :2] + cloud.xyz[:, 2:] * np.tan(np.radians(angle_deg)) * np.array([0.8, 0.6])
        hits = lowest_in_cell(aimed, -cloud.xyz[:, 2], FOOTPRINT_M)
        cloud = cloud.select(hits[rng.random(len(hits)) < returns_per_m2 * FOOTPRINT_M**2])
        angles = {"scan_angle_rank": np.full(len(cloud), angle_deg, np.int8)}
        return Cloud(cloud.xyz + rng.normal(0, noise_m, cloud.xyz.shape), cloud.attributes | angles)


def ground_height(x: np.ndarray | float, y: np.ndarray | float, slope: float = 0.06) -> np.ndarray:
    """A slope with gentle waves, in metres."""
    return slope * (0.8 * x + 0.6 * y) + 0.03 * np.sin(1.3 * x + 1) * np.cos(0.9 * y)


def grow_field(
    rng: np.random.Generator,
    rows: int,
    plants_a_row: int,
    age: float = 0.7,
    spacing_m: tuple[float, float] = (0.75, 0.18),
    slope: float = 0.06,
    gaps: float = 0.0,
) -> Field:
    """Rows along y, `spacing_m` apart between and within them, with a station off each corner.

    Each plant is missing with the chance `gaps`.
    """
    surfaces: list[Surface] = []
    plants, leaves = [], []
    places = [place for place in np.ndindex(rows, plants_a_row) if not gaps or rng.random() > gaps]
    for number, place in enumerate(places, start=1):
        x, y = np.multiply(place, spacing_m) + rng.normal(0, 0.015, 2)
        foot = np.array([x, y, ground_height(x, y, slope)])
        shoot = grow_maize(rng, float(np.clip(age + rng.normal(0, 0.02), 0, 1)))
        surfaces += [replace(s, vertices=s.vertices + foot, plant=number) for s in shoot.surfaces()]
        traits, blades = shoot_traits(shoot)
        plants.append({"plant": number, "x": x, "y": y} | traits)
        leaves += [{"plant": number} | blade for blade in blades]

    far = np.multiply((rows - 1, plants_a_row - 1), spacing_m)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    stands = corners * far + (2 * corners - 1) * STATION_DISTANCE_M
    targets = [(far[0] / 2, -1.0), (-1.0, far[1] / 2), (far[0] + 0.55, far[1] / 2)]
    for x, y in stands:
        surfaces += _tripod(np.array([x, y, ground_height(x, y, slope)]), rng.uniform(0, 2 * np.pi))
    for x, y in targets:
        surfaces += _target(np.array([x, y, ground_height(x, y, slope)]), rng.uniform(0.6, 1.5))
    x, y = np.meshgrid(*(np.arange(-1.8, end + 1.8, 0.05) for end in far))
    soil = np.dstack([x, y, ground_height(x, y, slope) + rng.normal(0, 0.005, x.shape)])
    stations = np.column_stack([stands, ground_height(stands[:, 0], stands[:, 1], slope) + STATION_HEIGHT_M])
    return Field([*surfaces, Surface(soil, Part.GROUND)], stations, plants, leaves)


def _rod(start: np.ndarray, end: np.ndarray, radius: float) -> Surface:
    return Surface(tube(np.linspace(start, end, 4), np.full(4, radius)), Part.EQUIPMENT)


def _tripod(foot: np.ndarray, turn: float) -> list[Surface]:
    head = foot + np.array([0, 0, STATION_HEIGHT_M - 0.4])
    bearings = turn + np.arange(3) * 2 * np.pi / 3
    legs = [_rod(foot + 0.5 * np.array([np.cos(b), np.sin(b), -0.1]), head, 0.016) for b in bearings]
    return [*legs, _rod(head, head + np.array([0, 0, 0.25]), 0.08)]


def _target(foot: np.ndarray, height: float) -> list[Surface]:
    centre, angles = foot + np.array([0, 0, height]), np.linspace(0.01, np.pi - 0.01, 13)
    axis = centre + np.outer(-SPHERE_RADIUS_M * np.cos(angles), [0, 0, 1])
    return [_rod(foot, axis[0], 0.01), Surface(tube(axis, SPHERE_RADIUS_M * np.sin(angles)), Part.EQUIPMENT)]
