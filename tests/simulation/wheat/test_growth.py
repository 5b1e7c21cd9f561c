import numpy as np
import pytest
from scipy.spatial import KDTree

from plant3d.simulation.surfaces import Part, sample_surfaces
from plant3d.simulation.wheat.fitting import Organ, fit_grass
from plant3d.simulation.wheat.growth import Genotype, grow_wheat, plant_height
from plant3d.simulation.wheat.turntable import Rig, photograph


@pytest.mark.parametrize("seed", range(4))
def test_a_plants_counts_show_each_zadoks_code_from_its_own_age(seed):
    genotype = Genotype.random(np.random.default_rng(seed))
    for code, age in genotype.zadoks_ages().items():
        unfolded, folded, ears = grow_wheat(genotype, age + 0.2).counts().values()
        assert (ears > 0) == (code == 55) and (folded == 0) == (code >= 39)
        assert unfolded == code - 10 or (code > 13 and unfolded >= 3)


def test_plants_grow_and_ripen_and_drought_stunts_them():
    genotype = Genotype.random(np.random.default_rng(0))
    plants = [grow_wheat(genotype, age) for age in (0.5, 3, 6, 10, 17)]
    heights = [plant_height(plant.surfaces()) for plant in plants]
    assert heights[:4] == sorted(heights[:4]) and heights[0] < 0.12 and 0.5 < heights[3] < 1.1
    assert [plant.ripeness for plant in plants[3:]] == [0, 1]
    assert plant_height(grow_wheat(genotype, 10, water=0.2).surfaces()) < 0.85 * heights[3]


def test_a_photo_has_a_box_for_each_organ_and_a_true_scale():
    plant = grow_wheat(Genotype.random(np.random.default_rng(1)), 11)
    shot = photograph(plant, plant.surfaces(), Rig.studio(), 400)
    assert list(np.bincount(shot.classes)) == list(plant.counts().values())
    assert (shot.foot[1] - shot.boxes[:, 1].min()) * shot.pixel_m == pytest.approx(
        plant_height(plant.surfaces()), rel=0.08
    )


def test_the_grass_model_is_found_again_from_its_leaves_midribs():
    rng = np.random.default_rng(2)
    plant = grow_wheat(Genotype.random(rng), 6.5)
    leaves = [surface.vertices for surface in plant.surfaces() if surface.part == Part.LEAF]
    fitted = fit_grass(
        [Organ(leaf[::8, 4], 0.01, int(folded)) for leaf, folded in zip(leaves, plant.folded, strict=True)]
    )
    truth, found = (sample_surfaces(grass.surfaces(), 8000, rng).xyz for grass in (plant, fitted))
    assert fitted.counts() == plant.counts() and np.mean(KDTree(truth).query(found)[0]) < 0.012
