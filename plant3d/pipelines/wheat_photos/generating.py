"""`plant3d generate`: a wheat plant from its description."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, PngImagePlugin

from plant3d.errors import InputError
from plant3d.io import staged_results, write
from plant3d.io.datasets.descriptions import EXAMPLE, Description
from plant3d.io.images import Photo
from plant3d.io.paths import Checkpoint
from plant3d.io.tables.writing import write_table
from plant3d.pipelines.file_names import PLANTS, REPORT
from plant3d.predictors.checkpoints import own_or_bundled
from plant3d.predictors.wheat_reconstruction import Reconstruction, bundled_method
from plant3d.report.wheat_page import shown, write_wheat_page
from plant3d.simulation.surfaces import Part

IMAGE, CLOUD = "image.png", "plant.ply"
NOTICE = "This plant was generated from a description. Nothing in it was measured."


@dataclass
class Generated:
    """The plant, with its cloud in metres; its row of `plants.csv`; and the report's path."""

    plant: Reconstruction
    traits: pd.DataFrame
    report: Path


def generate(
    text: str,
    out: str | Path,
    *,
    seed: int = 0,
    method: str | None = None,
    checkpoints: Sequence[Checkpoint] = (),
    device: str = "auto",
    overwrite: bool = False,
) -> Generated:
    """Write `image.png`, `plant.ply`, `plants.csv` and `report.html`, all or none.

    Args:
        seed: Another gives another plant of the same description.
        method: Which bundled model: `grass`, or the `paper`'s chain, whose 1,024 points have no organs.
    """
    description, out = Description.parse(text), Path(out)
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed must be 0 or more, not {seed}.")
    (model,) = own_or_bundled(checkpoints, {"wheat_reconstruction": bundled_method(method)}, device)
    with staged_results(out, [IMAGE, CLOUD, PLANTS, REPORT], overwrite, checkpoints) as folder:
        plant = model.from_text(description, seed)
        if plant.unit != "m":
            if description.height_cm is None:
                raise InputError(f'The paper\'s chain knows no scale. Give a height, as in "{EXAMPLE}".')
            xyz = plant.cloud.xyz * description.height_cm / 100 / plant.height
            plant = plant._replace(
                cloud=replace(plant.cloud, xyz=xyz), unit="m", height=float(xyz[:, 2].max())
            )
        traits = pd.DataFrame(
            [{"plant": "generated", "x": 0, "y": 0} | _traits(plant) | {"description": description.text()}]
        )
        (notes := PngImagePlugin.PngInfo()).add_text("Comment", NOTICE)
        Image.fromarray(plant.image).save(folder / IMAGE, pnginfo=notes)
        write(plant.cloud, folder / CLOUD)
        write_table(traits, folder / PLANTS)
        picture = shown(Photo(plant.image), None, plant.cloud, 1)
        write_wheat_page(folder / REPORT, "Generated wheat", [description.text(), NOTICE], traits, [picture])
    return Generated(plant, traits, out / REPORT)


def _traits(plant: Reconstruction) -> dict[str, float]:
    traits = {"height_m": plant.height, "leaf_count": np.nan, "leaf_area_m2": np.nan}
    if plant.grass:
        leaves = [surface for surface in plant.grass.surfaces(plant.scale) if surface.part == Part.LEAF]
        traits |= {
            "leaf_count": len(leaves),
            "leaf_area_m2": sum(leaf.area() for leaf in leaves),
            **plant.grass.counts(),
        }
    return traits | {"measured_leaf_area_m2": 0, "synthetic_share": 1}
