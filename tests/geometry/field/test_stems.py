import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from plant3d.geometry.field.stem_detection import find_stems
from plant3d.geometry.field.vegetation import find_vegetation
from plant3d.simulation import sample_surfaces
from plant3d.simulation.corn_field import grow_field
from plant3d.simulation.surfaces import Part


def level_plot(rows, plants, age, **options):
    rng = np.random.default_rng(4)
    grown = grow_field(rng, rows, plants, age, (0.75, 0.3), slope=0, **options)
    cloud = sample_surfaces([s for s in grown.surfaces if s.part != Part.EQUIPMENT], 500_000, rng)
    return cloud, pd.DataFrame(grown.plants)[["x", "y"]].to_numpy()


def test_a_row_whose_stems_are_hidden_is_found_from_its_tops_and_a_gap_stays_a_gap():
    cloud, feet = level_plot(3, 7, 0.6)
    plant = cloud.attributes["plant"]
    inner, gone = (plant > 8) & (plant < 14), plant == 11
    stems = find_stems(
        find_vegetation(cloud.xyz[~(inner & (cloud.xyz[:, 2] < 0.62)) & ~gone].astype(np.float32))
    )
    distance, nearest = KDTree(stems.feet[:, :2]).query(feet)
    assert len(stems.feet) == 20 and np.flatnonzero(distance > 0.1).tolist() == [10]
    assert not stems.support[nearest[[8, 9, 11, 12]]].all()


def test_leaves_that_hang_to_the_soil_are_no_stems():
    cloud, feet = level_plot(2, 6, 0.3)
    along, across = np.random.default_rng(0).random((2, 3000))
    arch = np.column_stack(
        [np.minimum(along / 0.35, 1) * 0.3, 0.04 * (across - 0.5), 0.4 * np.minimum((1 - along) / 0.65, 1)]
    )
    leaves = [arch * [side, 1, 1] + [*feet[plant], 0] for plant, side in ((1, -1), (8, 1))]
    stems = find_stems(find_vegetation(np.vstack([cloud.xyz, *leaves]).astype(np.float32)))
    assert len(stems.feet) == len(feet) and KDTree(stems.feet[:, :2]).query(feet)[0].max() < 0.05
