"""Photos of one potted plant from the side, with a box around each leaf and ear."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from PIL import Image
from scipy import ndimage

from plant3d.io.datasets.box_labels import EAR
from plant3d.simulation.camera import NOTHING, direction, normals, rasterise
from plant3d.simulation.occlusion import turned as turned_points
from plant3d.simulation.surfaces import Part, Surface, tube
from plant3d.simulation.textures import as_bytes, colour, noise, paint
from plant3d.simulation.wheat.furniture import cabin, equipment
from plant3d.simulation.wheat.growth import Grass

STRAW = np.array([0.76, 0.64, 0.36], np.float32)
FINER = 1.5
FEWEST_PIXELS = 12


@dataclass(frozen=True)
class Rig:
    """Where photos are taken. Colours are (3,), from 0 to 1.

    Attributes:
        lamp: (3,) the direction of the light, with x to the right, y away and z up; `ambient` is the diffuse share.
        elevation: The camera's angle above the horizontal.
        distance: The camera's, in sides of its view.
        clutter: How busy the background is, from 0 to 1.
        seed: Decides the background's pattern.
        furnished: With a cabin, and stakes, cages, labels and carriers, which `seed` decides.
    """

    backdrop: np.ndarray
    green: np.ndarray
    pot: np.ndarray
    pot_radius_m: float
    lamp: np.ndarray
    ambient: float
    elevation: float
    distance: float
    clutter: float
    seed: int
    furnished: bool = False

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        backdrops = (
            ((20, 60), (0, 0.12), (0.7, 1.05)),
            ((0, 360), (0, 0.3), (0.02, 0.2)),
            ((160, 410), (0, 0.7), (0.3, 0.9)),
        )
        kind = rng.choice(3, p=[0.45, 0.2, 0.35])
        return cls(
            backdrop=colour(rng, *backdrops[kind]),
            green=colour(rng, (65, 125), (0.35, 0.85), (0.15, 0.6) if kind == 0 else (0.35, 0.7)),
            pot=colour(rng, (0, 40) if rng.random() < 0.7 else (0, 360), (0, 0.7), (0.05, 0.9)),
            pot_radius_m=rng.uniform(0.04, 0.085),
            lamp=direction(rng.uniform(-np.pi, 0), rng.uniform(0.3, 1.4)),
            ambient=rng.uniform(0.4, 0.9),
            elevation=rng.uniform(0, 0.3),
            distance=rng.uniform(1.6, 4),
            clutter=rng.uniform(0.2, 1) if rng.random() < 0.35 else rng.uniform(0, 0.1),
            seed=int(rng.integers(2**31)),
        )

    @classmethod
    def workplace(cls, rng: np.random.Generator) -> Self:
        """As untidy as real ones, with pots of any colour, green too, and plants down to silhouettes."""
        rig = cls.random(rng)
        pot = colour(rng, (110, 190), (0.3, 0.8), (0.2, 0.6)) if rng.random() < 0.15 else rig.pot
        green = rig.green * (rng.uniform(0.35, 1) if rig.backdrop.mean() > 0.6 else rng.uniform(0.9, 1.2))
        return replace(rig, pot=pot, green=green, furnished=rng.random() < 0.8)

    @classmethod
    def studio(cls) -> Self:
        """One fixed rig, as a laboratory has."""
        backdrop, green, pot = np.array([[0.93, 0.93, 0.9], [0.25, 0.5, 0.16], [0.62, 0.33, 0.2]], np.float32)
        return cls(backdrop, green, pot, 0.06, direction(-1.1, 0.9), 0.65, 0.15, 2.5, 0.0, 0)


class Shot(NamedTuple):
    """An image (rows, columns, 3), and for the organs in view their boxes (N, 4), classes (N,) and numbers (N,).

    `foot` (2,) is the pixel at which the plant leaves the soil, where a pixel is `pixel_m` wide. `mask`
    (rows, columns) is how much of each pixel the plant fills, up to 255.
    """

    image: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray
    organs: np.ndarray
    foot: np.ndarray
    pixel_m: float
    mask: np.ndarray


def turned(surfaces: list[Surface], angle: float) -> list[Surface]:
    """The plant after the table has turned it anticlockwise."""
    return [
        replace(s, vertices=turned_points(s.vertices.reshape(-1, 3), angle).reshape(s.vertices.shape))
        for s in surfaces
    ]


def photograph(
    plant: Grass,
    surfaces: list[Surface],
    rig: Rig,
    side: int,
    fill: float = 0.85,
    rng: np.random.Generator | None = None,
    framed: np.ndarray | None = None,
) -> Shot:
    """The plant's `surfaces`, seen along y. It takes up `fill` of the image's longer side, of `side` pixels.

    With `rng`, the image is framed loosely and need not be square. `framed` (N, 3) are the points to frame, in
    place of the plant's own.
    """
    tilt = np.array(
        [
            [1, 0, 0],
            [0, -np.sin(rig.elevation), np.cos(rig.elevation)],
            [0, -np.cos(rig.elevation), -np.sin(rig.elevation)],
        ]
    )
    framed = (
        np.concatenate([surface.vertices.reshape(-1, 3) for surface in surfaces])
        if framed is None
        else framed
    )
    corners = framed @ tilt
    low, high = corners[:, :2].min(axis=0), corners[:, :2].max(axis=0)
    frame = np.full(2, max(high - low) / fill)
    middle = (low + high) / 2 + [0, 0.15 * (1 - fill) * frame[0]]
    if rng is not None:
        frame = np.maximum((high - low) / fill, frame * rng.choice([1, rng.uniform(0.55, 1)]))
        middle += rng.uniform(-0.3, 0.3, 2) * (frame - (high - low))
    pixel, reach = frame.max() / side, rig.distance * frame.max()
    size = np.round(frame / pixel).astype(int)

    def project(points: np.ndarray) -> np.ndarray:
        seen = points @ tilt - [*middle, 0]
        seen[..., :2] = (
            seen[..., :2] * (reach / (reach + seen[..., 2:]).clip(min=0.1 * reach)) / pixel + size / 2
        ) * FINER
        return seen

    potted, furnishing = [*surfaces, *_pot(rig.pot_radius_m)], np.random.default_rng([rig.seed, 1])
    things = equipment(furnishing, rig.pot_radius_m, max(framed[:, 2].max(), 0.1)) if rig.furnished else []
    everything = [*potted, *(surface for surface, _ in things)]
    meshes = [surface.triangles() for surface in everything]
    triangles, owner = (
        np.concatenate(meshes),
        np.repeat(np.arange(len(meshes)), [len(mesh) for mesh in meshes]),
    )
    columns, rows = np.round(size * FINER).astype(int)
    seen = rasterise(project(triangles), rows, columns)[1]
    drawn, pattern = seen != NOTHING, np.random.default_rng(rig.seed)
    image, visible = _backdrop(rig, (rows, columns), pattern), seen[drawn]
    image = cabin(image, furnishing) if rig.furnished else image
    light = rig.ambient + (1 - rig.ambient) * 1.5 * np.abs(normals(triangles[visible]) @ rig.lamp)
    grain = np.exp(0.07 * noise(pattern, (rows, columns), 9, 2)[drawn])
    tones = np.vstack([_tones(plant, potted, rig, pattern), *(tone for _, tone in things)])
    image[drawn] = tones[owner[visible]] * (light * grain)[:, None]

    organ = np.zeros((rows, columns), np.int32)
    organ[drawn] = np.array([surface.organ for surface in everything])[owner[visible]]
    areas, spans = np.bincount(organ[drawn]), ndimage.find_objects(organ)
    organs = np.array(
        [number for number in range(1, len(areas)) if areas[number] >= FEWEST_PIXELS * FINER**2], int
    )
    boxes = np.array([[x.start, y.start, x.stop, y.stop] for y, x in (spans[n - 1] for n in organs)]).reshape(
        -1, 4
    )
    classes = np.array(
        [EAR if number > len(plant.folded) else int(plant.folded[number - 1]) for number in organs], int
    )
    shrunk = Image.fromarray(as_bytes(image)).resize(tuple(size.tolist()), Image.Resampling.LANCZOS)
    margin = side / 250 * np.array([-1, -1, 1, 1])  # as people leave one
    boxes = (boxes / FINER + margin).clip(0, np.tile(size, 2))
    mask = Image.fromarray(as_bytes(drawn & (owner[seen] < len(surfaces)))).resize(
        shrunk.size, Image.Resampling.BILINEAR
    )
    return Shot(
        np.asarray(shrunk),
        boxes,
        classes,
        organs,
        project(np.zeros(3))[:2] / FINER,
        float(pixel),
        np.asarray(mask),
    )


def _pot(radius: float) -> list[Surface]:
    """The pot, then the soil in it."""
    axis = np.outer([-1.9, -0.25, -0.249, 0.08], [0, 0, radius])
    soil = tube(np.outer([-1e-4, 0], [0, 0, 1]), np.array([radius, 0]), sides=28)
    return [
        Surface(tube(axis, radius * np.array([0.72, 0.96, 1.03, 1.05]), sides=28), Part.EQUIPMENT),
        Surface(soil, Part.GROUND),
    ]


def _tones(plant: Grass, surfaces: list[Surface], rig: Rig, rng: np.random.Generator) -> np.ndarray:
    """(S, 3) each surface's colour."""
    tones = []
    for surface in surfaces:
        yellow = plant.yellowing[surface.organ - 1] if surface.part == Part.LEAF else plant.ripeness
        yellow = 0.25 + 0.75 * yellow if surface.part == Part.EAR else yellow
        living = (rig.green + yellow * (STRAW * min(1, 0.45 + rig.green.max()) - rig.green)) * rng.lognormal(
            0, 0.08
        )
        tones.append(
            {Part.EQUIPMENT: rig.pot, Part.GROUND: np.array([0.2, 0.15, 0.11], np.float32)}.get(
                surface.part, living
            )
        )
    return np.array(tones)


def _backdrop(rig: Rig, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """A wall in uneven light, behind whatever else stands about: blotches, shelves, poles and labels."""
    shading = rng.uniform(0.01, 0.1) * noise(rng, shape, max(shape))
    if rig.clutter < 0.1:
        return rig.backdrop * np.exp(shading)[..., None]
    image = np.tile(rig.backdrop, (*shape, 1))
    for _ in range(round(3 * rig.clutter)):
        blotches = noise(rng, shape, max(shape) * rng.uniform(0.05, 0.5), 3, 0.4)
        paint(
            image,
            colour(rng, (0, 360), (0, 0.5), (0.1, 1)),
            rng.uniform(0.3, 3) * (blotches - rng.uniform(0, 1.2)),
        )
    for _ in range(round(9 * rig.clutter)):
        start, span = (
            rng.uniform(-0.2, 1, 2),
            rng.permutation([rng.uniform(0.1, 1.2), rng.uniform(0.004, 0.2)]),
        )
        (top, left), (bottom, right) = (np.array([start, start + span]).clip(0, 1) * shape).astype(int)
        image[top:bottom, left:right] = colour(rng, (160, 410), (0, 0.5), (0.05, 1))
    return image * np.exp(shading)[..., None]
