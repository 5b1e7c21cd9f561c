"""What comes from a GIS, and what goes back to one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from pyogrio import raw
from rasterio.fill import fillnodata
from scipy.spatial import KDTree

import plant3d
from plant3d import InputError
from plant3d.geometry.orchard.dtm import estimate_dtm
from plant3d.io.crs import WGS84, reproject
from plant3d.io.layers import read_layer
from plant3d.pipelines import orchard

UTM, PIXEL = "EPSG:32649", 0.125


@pytest.fixture(scope="module")
def cloud(orchard_survey):
    return plant3d.read(orchard_survey / "sim_cloud.laz")


@pytest.fixture(scope="module")
def clean(orchard_survey, tmp_path_factory):
    return orchard(orchard_survey / "sim_cloud.laz", tmp_path_factory.mktemp("clean"), export_cloud=True)


def raster(path, cloud, *bands, names=None):
    """The greatest of each band's values in each pixel."""
    west, north = cloud.xyz[:, 0].min(), cloud.xyz[:, 1].max()
    cells = tuple(
        (offsets // PIXEL).astype(int) for offsets in (north - cloud.xyz[:, 1], cloud.xyz[:, 0] - west)
    )
    shape, place = [axis.max() + 1 for axis in cells], rasterio.Affine(PIXEL, 0, west, 0, -PIXEL, north)
    with rasterio.open(path, "w", "GTiff", *shape[::-1], len(bands), UTM, place, "float32") as file:
        for number, values in enumerate(bands, start=1):
            np.maximum.at(grid := np.full(shape, -9999, "f4"), cells, values)
            file.write(fillnodata(grid, grid > -9999), number)
        file.descriptions = names or file.descriptions
    return path


def ground(cloud):
    local = cloud.xyz - [*cloud.xyz.min(axis=0)[:2], 0]
    return estimate_dtm(local, 0.1).at(local)


def assert_same_trees(trees, clean, area=0.01):
    rows = KDTree(trees[["x", "y"]]).query(clean.trees[["x", "y"]], distance_upper_bound=0.5)[1]
    assert sorted(rows) == list(range(len(trees)))
    assert list(trees["height_m"][rows]) == pytest.approx(list(clean.trees["height_m"]), abs=0.15)
    assert trees["crown_area_m2"].sum() == pytest.approx(clean.trees["crown_area_m2"].sum(), rel=area)


def test_the_layer_the_height_model_and_the_cloud_lie_on_the_trees(clean, cloud):
    trees, out = clean.trees, clean.report.parent
    crowns, rows, crs = read_layer(out / "trees.gpkg", ["Polygon"])
    assert "32649" in crs and shapely.contains_xy(crowns, trees[["x", "y"]]).all()
    assert [row["crown_width_m"] for row in rows] == list(trees["crown_width_m"])
    with rasterio.open(out / "chm.tif") as file:
        tops = [np.nanmax(file.read(1, window=file.window(*crown.bounds))) for crown in crowns]
    assert np.median(np.abs(tops - trees["height_m"])) < 0.02
    numbered = plant3d.read(out / "trees.laz")
    middles = pd.DataFrame(numbered.xyz[:, :2]).groupby(numbered.attributes["tree"]).mean().drop(index=0)
    assert len(numbered) == len(cloud) and np.abs(middles.to_numpy() - trees[["x", "y"]]).max(axis=None) < 0.5
    assert (trees["projected_area_m2"] <= trees["crown_area_m2"]).all() and not trees["flags"].any()
    assert "trees a hectare" in clean.summary[0]


def test_overlapping_tiles_give_the_trees_and_lai_of_the_whole(clean, cloud, orchard_survey, tmp_path):
    west, (low, high) = cloud.xyz[:, 0], np.quantile(cloud.xyz[:, 0], [0.3, 0.7])
    for name, part in {"west": west < high, "east": west > low}.items():
        plant3d.write(cloud.select(part), tmp_path / "tiles" / f"{name}.laz")
    readings = orchard_survey / "sim_field_lai.csv"
    whole = orchard(orchard_survey / "sim_cloud.laz", tmp_path / "whole", field_lai=readings).trees
    tiled = orchard(
        tmp_path / "tiles", tmp_path / "out", checkpoints=[tmp_path / "whole/calibration.ckpt"]
    ).trees
    assert_same_trees(tiled, clean)
    assert list(tiled["lai"]) == pytest.approx(list(whole["lai"]), rel=0.06, abs=0.1)


def test_a_dsm_with_or_without_a_dtm_and_a_chm_give_the_same_trees(clean, cloud, tmp_path):
    top, soil = cloud.xyz[:, 2], ground(cloud)
    dsm, dtm = raster(tmp_path / "dsm.tif", cloud, top), raster(tmp_path / "dtm.tif", cloud, soil)
    chm = raster(tmp_path / "chm.tif", cloud, (top - soil) * (top - soil > 0.2))
    for source, options in ((dsm, {}), (dsm, {"dtm": dtm}), (chm, {})):
        assert_same_trees(orchard(source, tmp_path / "out", overwrite=True, **options).trees, clean, 0.15)
    with pytest.raises(InputError, match="vertical datum"):
        orchard(dsm, tmp_path / "no", dtm=raster(tmp_path / "geoid.tif", cloud, soil + 30))
    with pytest.raises(InputError, match="like a picture"):
        orchard(raster(tmp_path / "rgb.tif", cloud, top, top, top), tmp_path / "no")


def test_a_multispectral_orthophoto_gives_each_crowns_indices(cloud, orchard_survey, tmp_path):
    leafy = cloud.xyz[:, 2] - ground(cloud) > 0.3
    bands = [
        np.full(len(cloud), 0.1),
        np.full(len(cloud), 0.05),
        np.full(len(cloud), 0.3),
        0.06 + 0.39 * leafy,
    ]
    ortho = raster(tmp_path / "m.tif", cloud, *bands, names=("Green", "Red", "Red edge", "NIR"))
    trees = orchard(orchard_survey / "sim_cloud.laz", tmp_path / "out", ortho=ortho).trees
    assert list(trees[["ndvi", "ndre"]].median()) == pytest.approx([0.8, 0.2], abs=0.01)


@pytest.mark.parametrize("suffix", [".gpkg", ".shp"])
def test_plots_and_maps_come_as_layers_in_any_crs(clean, orchard_survey, tmp_path, suffix):
    def layer(name, shapes, **columns):
        shapes = shapely.transform(shapes, lambda xy: reproject(xy, UTM, WGS84))
        kind = shapes[0].geom_type
        raw.write(
            str(path := tmp_path / f"{name}{suffix}"),
            shapely.to_wkb(shapes),
            list(columns.values()),
            list(columns),
            geometry_type=kind,
            crs="EPSG:4326",
        )
        return path

    feet, names = shapely.points(clean.trees[["x", "y"]]), np.array([f"Ä{n}" for n in range(30)], object)
    row = shapely.multipoints(feet[:6]).envelope.buffer(1)
    options = {
        "ids": layer("map", feet, Tree=names),
        "layout": layer("plots", np.array([row]), block=np.array([7])),
    }
    results = orchard(orchard_survey / "sim_cloud.laz", tmp_path / "out", **options)
    assert list(results.trees["tree"]) == list(names)
    assert results.plots.loc[0, ["block", "tree_count"]].tolist() == [7, 6]
    (tmp_path / f"broken{suffix}").write_text("no layer")
    with pytest.raises(InputError, match="cannot be read"):
        orchard(orchard_survey / "sim_cloud.laz", tmp_path / "no", layout=tmp_path / f"broken{suffix}")


def test_a_felled_tree_is_a_gap_and_a_cut_crown_is_flagged(clean, cloud, tmp_path):
    xy, soil = clean.trees[["x", "y"]].to_numpy(), ground(cloud)
    felled = np.linalg.norm(xy - xy.mean(axis=0), axis=1).argmin()
    under = plant3d.read(clean.report.parent / "trees.laz").attributes["tree"] == felled + 1
    xyz = np.column_stack([cloud.xyz[:, :2], np.where(under, soil, cloud.xyz[:, 2])])
    plant3d.write(replace(cloud, xyz=xyz).select(xyz[:, 0] < xy[:, 0].max() + 0.6), tmp_path / "a.laz")
    results = orchard(tmp_path / "a.laz", tmp_path / "out")
    assert results.gaps[["x", "y"]].to_numpy() == pytest.approx(xy[[felled]], abs=0.7)
    cut = results.trees["flags"].str.contains("cut_by_edge")
    assert cut.any() and (results.trees["x"][cut] > xy[:, 0].max() - 2).all()
