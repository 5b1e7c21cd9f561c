from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from plant3d.io.images import read_image
from plant3d.pipelines import wheat
from plant3d.simulation.wheat.growth import Genotype, grow_wheat, plant_height
from plant3d.simulation.wheat.turntable import Rig, photograph
from plant3d.training.plant_masks import MaskedViews, MaskTraining

PLANT = grow_wheat(Genotype.random(np.random.default_rng(4)), 3.2)
RIG = replace(Rig.studio(), furnished=True, seed=4)


@pytest.fixture(scope="module")
def shot():
    """In a cabin, with stakes."""
    return photograph(PLANT, PLANT.surfaces(), RIG, 900, 0.55)


@pytest.fixture(scope="module")
def measured(shot, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("views"), np.flatnonzero(shot.mask.any(axis=1))
    images = {
        "whole": shot.image,
        "grey": np.array(Image.fromarray(shot.image).convert("L")),
        "cut": shot.image[rows[len(rows) // 3] :],
        "two": np.hstack([shot.image, shot.image[:, ::-1]]),
        "none": photograph(PLANT, [], RIG, 900, framed=np.array([[-0.1, 0, -0.1], [0.1, 0, 0.3]])).image,
    }
    for name, pixels in images.items():
        Image.fromarray(pixels).save(folder / f"{name}.png")
    results = wheat(sorted(folder.glob("*.png")), folder / "out", mm_per_pixel=1000 * shot.pixel_m)
    return results.photos.set_index(results.photos["image"].str[:-4]), folder / "out"


def test_sizes_come_from_a_mask_of_the_plant_alone(measured, shot):
    row, true = measured[0].loc["whole"], shot.mask > 127
    mask = read_image(measured[1] / "masks/whole.png").any(axis=2)
    assert (mask & true).sum() / (mask | true).sum() > 0.75 and row["flags"] == ""
    assert row["height_m"] == pytest.approx(plant_height(PLANT.surfaces()), rel=0.08)
    assert row["projected_area_m2"] == pytest.approx(true.sum() * shot.pixel_m**2, rel=0.25)
    assert row["hull_area_m2"] < row["height_m"] * row["width_m"] and row["greenness"] > 0.45


def test_what_a_photo_cannot_tell_is_blank_and_flagged(measured):
    photos = measured[0].loc[["grey", "cut", "two", "none"]]
    assert list(photos["flags"][:3]) == ["grey_photo", "cut_by_edge", "several_plants"]
    assert photos.loc["none", "flags"] in ("no_plant", "no_leaves_found")
    assert photos["height_m"][1:].isna().all() and photos["zadoks"][2:].isna().all()
    assert abs(photos.loc["grey", "leaf_count"] - measured[0].loc["whole", "leaf_count"]) <= 1


def test_a_stage_that_the_plants_age_rules_out_is_blank(tmp_path):
    headed = grow_wheat(Genotype.random(np.random.default_rng(4)), 11)
    (pot := tmp_path / "pot1_sown_2027-03-01").mkdir()
    for day in ("2027-03-09", "2027-05-01"):
        Image.fromarray(photograph(headed, headed.surfaces(), Rig.studio(), 448).image).save(
            pot / f"{day}.png"
        )
    photos = wheat(pot, tmp_path / "out").photos
    assert list(photos["flags"]) == ["stage_conflict", ""] and photos["zadoks"].fillna(0).tolist() == [0, 55]


def test_the_mask_networks_loss_falls(shot):
    pair = Image.fromarray(shot.image), Image.fromarray(shot.mask)
    batch = [part[None] for part in MaskedViews(1, [pair], [], [pair[0]])[0]]
    module, losses = MaskTraining(), []
    optimizer = module.network.optimizer(2e-3)
    for _ in range(4):
        (loss := module.training_step(batch, 0)).backward()
        losses.append(loss.item())
        optimizer.step()
        optimizer.zero_grad()
    assert losses[-1] < losses[0]
