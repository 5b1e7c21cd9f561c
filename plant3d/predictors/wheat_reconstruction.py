"""From a description or a photo to a wheat plant in 3D."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from plant3d.cloud import Cloud
from plant3d.errors import InputError
from plant3d.io.datasets.descriptions import Description
from plant3d.io.images import Photo, Raster
from plant3d.models.registry import REGISTRIES, Network, uncompiled
from plant3d.models.wheat.chain import AttnGanPoints
from plant3d.models.wheat.grass_parameters import GrassParameters
from plant3d.models.wheat.own import OwnReconstructor
from plant3d.predictors.base import Predictor
from plant3d.predictors.checkpoints import WEIGHTS
from plant3d.predictors.detection import Detections
from plant3d.predictors.grass_from_photo import plant_in_photo
from plant3d.predictors.grass_from_text import described_plant
from plant3d.simulation.surfaces import Surface, sample_surfaces
from plant3d.simulation.wheat.growth import Grass, plant_height
from plant3d.simulation.wheat.turntable import Rig, photograph

METHODS: dict[str, str | Path] = {"grass": "bundled", "paper": WEIGHTS / "wheat_attngan_points.ckpt"}
DENSE_POINTS, MEAN_SHAPE_POINTS, PICTURE_SIDE = 16384, 1024, 512


class Reconstruction(NamedTuple):
    """A made-up plant.

    Attributes:
        cloud: With its foot at the origin, z up, and x to the right in the image. A grass model's has `organ`, which
            numbers leaves and then ears, and `part`.
        unit: `m`; `pixel`, of the photo; or `height`, where the plant is 1 tall.
        height: In that unit.
        image: (rows, columns, 3) bytes, if the plant came from a description.
        grass: The model behind the cloud, and the `scale` by which that was multiplied.
    """

    cloud: Cloud
    unit: str
    height: float
    image: np.ndarray | None = None
    grass: Grass | None = None
    scale: float = 1.0


@dataclass(frozen=True)
class PhotoPreparation:
    """What a network is shown of a photo: all of it at `image_size`, or with `organs` a crop around each."""

    image_size: int = 256
    organs: bool = False

    def prepare(self, photo: Raster) -> Tensor:
        """(3, S, S) between -1 and 1: the whole photo, with its edges drawn out to a square."""
        size = self.image_size
        image = Image.fromarray(photo.read(shrink=max(1, max(photo.size) // (3 * size))))
        sides = np.maximum(1, np.round(np.multiply(image.size, size / max(image.size)))).astype(int)
        pixels = np.asarray(image.resize(tuple(sides.tolist()), Image.Resampling.LANCZOS))
        padding = [((size - side) // 2, (size - side + 1) // 2) for side in sides[::-1]]
        return torch.from_numpy(np.pad(pixels, [*padding, (0, 0)], "edge")).permute(2, 0, 1) / 127.5 - 1


class WheatPredictor(Predictor):
    """A subclass for each network. Prediction is the same every time for one seed.

    Attributes:
        needs_boxes: Whether it builds a photo's plant on a leaf detector's boxes.
        mean_shape: (1024, 3) the one cloud that best fits all training plants: the guess to beat.
    """

    needs_boxes: bool
    mean_shape: Tensor
    network: Any
    preparation: PhotoPreparation

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.preparation = PhotoPreparation(getattr(network, "image_size", 0), self.needs_boxes)
        self.register_buffer("mean_shape", torch.zeros(MEAN_SHAPE_POINTS, 3))

    def from_text(self, description: Description | str, seed: int = 0) -> Reconstruction:
        with torch.inference_mode():
            return self._from_text(
                Description.parse(description) if isinstance(description, str) else description, seed
            )

    def from_photo(
        self, photo: Raster | np.ndarray, found: Detections | None = None
    ) -> Reconstruction | None:
        """None if the plant is built on boxes and there are none."""
        with torch.inference_mode():
            return self._from_photo(Photo(photo) if isinstance(photo, np.ndarray) else photo, found)

    def fit_backdrop(self, photos: Iterable[np.ndarray]) -> None:
        """Take what is needed from some (rows, columns, 3) training photos, before the first step."""

    def _from_text(self, description: Description, seed: int) -> Reconstruction:
        raise NotImplementedError

    def _from_photo(self, photo: Raster, found: Detections | None) -> Reconstruction | None:
        raise NotImplementedError

    def tensor(self, values: np.ndarray | Tensor) -> Tensor:
        """A batch of one, on the network's device."""
        return torch.as_tensor(values, device=next(self.parameters()).device)[None]


class PointsPredictor(WheatPredictor):
    """A network from a whole photo to points without labels or scale."""

    needs_boxes = False

    def prepare(self, photo: Raster) -> Tensor:
        return self.preparation.prepare(photo)

    def _from_text(self, description: Description, seed: int) -> Reconstruction:
        raise InputError("This network makes plants from photos only. Leave out its checkpoint.")

    def _from_photo(self, photo: Raster, found: Detections | None) -> Reconstruction:
        return self._plant(self.tensor(self.prepare(photo)))

    def _plant(self, image: Tensor) -> Reconstruction:
        xyz = self.network(image)[0].cpu().numpy()
        return Reconstruction(
            Cloud(xyz, {"synthetic": np.ones(len(xyz), bool)}), "height", float(xyz[:, 2].max())
        )


class ChainPredictor(PointsPredictor):
    """The paper's chain, which also starts from a description, and ends in 1,024 points."""

    def fit_backdrop(self, photos: Iterable[np.ndarray]) -> None:
        self.network.generator.find_backdrop(torch.stack([self.prepare(Photo(photo)) for photo in photos]))

    def generate_image(self, description: Description, seed: int) -> Tensor:
        """(1, 3, S, S) between -1 and 1."""
        noise = torch.randn(200, generator=torch.Generator().manual_seed(seed))
        return self.network.generator(
            self.network.text(self.tensor(description.values())), self.tensor(noise)
        )[0][-1]

    def _from_text(self, description: Description, seed: int) -> Reconstruction:
        image = self.generate_image(description, seed)
        pixels = (127.5 * (image[0].permute(1, 2, 0) + 1)).round().byte().cpu().numpy()
        return self._plant(image)._replace(image=pixels)


class GrassPredictor(WheatPredictor):
    """A dense plant with labelled organs."""

    needs_boxes = True

    def _from_text(self, description: Description, seed: int) -> Reconstruction:
        growth = self.network.growth(self.tensor(description.values()))[0].cpu().numpy()
        grass, scale = described_plant(description, growth, seed)
        surfaces = grass.surfaces(scale)
        image = photograph(grass, surfaces, Rig.studio(), PICTURE_SIDE).image
        return Reconstruction(_cloud(surfaces), "m", plant_height(surfaces), image, grass, scale)

    def _from_photo(self, photo: Raster, found: Detections | None) -> Reconstruction | None:
        if found is None:
            raise InputError("grass_parameters builds on a leaf detector's boxes. Give them too.")
        if not len(found.boxes):
            return None
        grass = plant_in_photo(self.network, photo, found.boxes, found.classes)
        surfaces = grass.surfaces()
        return Reconstruction(_cloud(surfaces), "pixel", plant_height(surfaces), grass=grass)


def wheat_predictor(network: Network, network_settings: Mapping[str, Any]) -> WheatPredictor:
    built = REGISTRIES["wheat_reconstruction"].build(network, network_settings)
    if isinstance(uncompiled(built), GrassParameters):
        return GrassPredictor(built)
    if isinstance(uncompiled(built), AttnGanPoints):
        return ChainPredictor(built)
    return PointsPredictor(OwnReconstructor(built))


def bundled_method(method: str | None) -> str | Path:
    """The checkpoint behind `--method`."""
    if method not in (None, *METHODS):
        raise InputError(f"There is no method called {method!r}. Choose {' or '.join(METHODS)}.")
    return METHODS[method or "grass"]


def _cloud(surfaces: list[Surface]) -> Cloud:
    cloud = sample_surfaces(surfaces, DENSE_POINTS, np.random.default_rng(0))
    return Cloud(cloud.xyz, cloud.attributes | {"synthetic": np.ones(len(cloud), bool)})
