import json

import numpy as np
import pandas as pd
import pytest
import shapely

import plant3d
from plant3d.pipelines import corn
from plant3d.simulation.corn_field import grow_field

PLOT = shapely.box(0.375, 0.3, 1.875, 1.9)


@pytest.fixture(scope="module")
def stand():
    """Its plants, every return that a scan from above could have, and which of those are in the plot."""
    rng = np.random.default_rng(1)
    grown = grow_field(rng, 4, 12, 0.4, (0.75, 0.2))
    cloud = grown.scan_from_above(rng, 1e6)
    return pd.DataFrame(grown.plants), cloud, shapely.contains_xy(PLOT, cloud.xyz[:, :2])


def measured(cloud, folder):
    plant3d.write(cloud, folder / "a.laz", overwrite=True)
    (folder / "plot.geojson").write_text(json.dumps({"type": "Feature", "geometry": PLOT.__geo_interface__}))
    return corn(folder / "a.laz", folder / "out", layout=folder / "plot.geojson", overwrite=True)


def test_a_scan_from_above_gives_the_canopys_traits_at_any_density(stand, tmp_path):
    plants, cloud, inside = stand
    true = plants[shapely.contains_xy(PLOT, plants[["x", "y"]])]
    for step in (12, 70):
        results = measured(
            plant3d.Cloud(cloud.xyz[np.random.default_rng(0).random(len(cloud)) < 1 / step]), tmp_path
        )
        plot = results.plots.iloc[0]
        assert results.plants.empty and "scan from above" in results.summary[0]
        assert pd.isna(plot[["plant_count", "lai"]]).all() and plot["flags"] == "plants_missed"
        assert plot["cover"] == pytest.approx((cloud.attributes["plant"][inside] > 0).mean(), abs=0.05)
        assert plot["gap_fraction_lai"] == pytest.approx(true["leaf_area_m2"].sum() / PLOT.area, rel=0.3)
        assert plot["canopy_height_p95_m"] == pytest.approx(true["height_m"].mean(), rel=0.2)


def test_later_returns_are_no_gaps(stand, tmp_path):
    xyz, leafy = stand[1].xyz[::23], stand[1].attributes["plant"][::23] > 0
    soil = xyz[~leafy][: leafy.sum()] + 0.01
    returns = np.repeat(np.uint8([1, 2]), [len(xyz), len(soil)])
    both = plant3d.Cloud(np.vstack([xyz, soil]), {"return_number": returns, "number_of_returns": returns})
    first, all_returns = (measured(cloud, tmp_path).plots["cover"][0] for cloud in (plant3d.Cloud(xyz), both))
    assert all_returns == pytest.approx(first, abs=0.01)
