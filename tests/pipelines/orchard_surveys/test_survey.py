import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from scipy.spatial import KDTree

import plant3d
from plant3d import InputError, fit
from plant3d.cli import main
from plant3d.geometry.frames import LocalFrame, ScanArea
from plant3d.geometry.orchard.dtm import estimate_dtm
from plant3d.io.crs import WGS84, reproject
from plant3d.io.images import read_image
from plant3d.metrics.regression import lai_scores
from plant3d.pipelines import orchard
from plant3d.pipelines.orchard_surveys.readings import Readings
from plant3d.predictors.checkpoints import locate
from plant3d.tasks import CitrusLAI

UTM = "EPSG:32649"
MEASURES = ["height_m", "crown_area_m2", "crown_volume_m3"]


@pytest.fixture(scope="module")
def done(orchard_survey, tmp_path_factory):
    out = tmp_path_factory.mktemp("done")
    flags = [f"--ortho={orchard_survey}/sim_ortho.tif", f"--field-lai={orchard_survey}/sim_field_lai.csv"]
    assert main(["orchard", f"{orchard_survey}/sim_cloud.laz", f"--out={out}", "--export-trees", *flags]) == 0
    return out


@pytest.fixture(scope="module")
def trees(done):
    return pd.read_csv(done / "trees.csv")


@pytest.fixture(scope="module")
def cloud(orchard_survey):
    return plant3d.read(orchard_survey / "sim_cloud.laz")


def beside(trees, others):
    distance, rows = KDTree(others[["x", "y"]]).query(trees[["x", "y"]])
    assert len(set(rows)) == len(trees) == len(others) and distance.max() < 0.75
    return others.iloc[rows].reset_index(drop=True)


def test_every_tree_is_found_measured_and_given_an_lai(trees, orchard_survey):
    truth = beside(trees, pd.read_csv(orchard_survey / "sim_truth.csv"))
    assert (trees["height_m"] - truth["height_m"]).abs().mean() < 0.1
    assert (trees["crown_area_m2"] / truth["crown_area_m2"] - 1).abs().mean() < 0.08
    assert lai_scores(trees["lai"].to_numpy(), truth["lai"].to_numpy())["r2"] > 0.8
    assert truth["lai"].between(trees["lai_low"], trees["lai_high"]).mean() > 0.75
    assert trees["outside_range"][trees["lai"] > trees["field_lai"].max()].all()


def test_outlines_are_in_degrees_around_their_trees(done, trees):
    features = json.loads((done / "trees.geojson").read_text())["features"]
    crowns = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    assert shapely.contains_xy(crowns, reproject(trees[["x", "y"]].to_numpy(), UTM, WGS84)).all()
    assert [feature["properties"]["lai"] for feature in features] == list(trees["lai"])


def test_a_saved_calibration_gives_the_same_lai_and_needs_no_orthophoto(
    done, trees, orchard_survey, tmp_path
):
    again = orchard(orchard_survey / "sim_cloud.laz", tmp_path, checkpoints=[done / "calibration.ckpt"]).trees
    assert list(again["lai_high"]) == pytest.approx(list(trees["lai_high"]), abs=2e-3)
    assert CitrusLAI.load_from_checkpoint(done / "calibration.ckpt").hparams["network"] == "calibrated"


def test_exported_trees_carry_only_readings_and_train_a_model_that_is_then_applied(
    done, trees, orchard_survey, tmp_path
):
    table = pd.read_csv(done / "trees" / "trees.csv")
    assert table["lai"].isna().equals(trees["field_lai"].isna())
    crown = plant3d.read(done / "trees" / table["cloud"][0])
    assert np.abs(crown.xyz[:, :2].mean(axis=0) - trees.loc[0, ["x", "y"]]).max() < 0.5 and crown.crs
    assert read_image(done / "trees" / table["image"][0]).shape[:2] == pytest.approx(
        np.ptp(crown.xyz, axis=0)[1::-1] / 0.04, abs=2.1
    )
    flags = [
        "--model.width=4",
        "--trainer.max_epochs=1",
        "--data.samples_per_epoch=16",
        "--trainer.accelerator=cpu",
    ]
    assert (
        fit.main(
            ["--task=citrus_lai", "--preset=small", f"--data.root={done}/trees", f"--out={tmp_path}", *flags]
        )
        == 0
    )
    options = {"checkpoints": [tmp_path / "best.ckpt"], "out": tmp_path / "applied"}
    with pytest.raises(InputError, match="Pass --ortho"):
        orchard(orchard_survey / "sim_cloud.laz", **options)
    applied = orchard(
        orchard_survey / "sim_cloud.laz", ortho=orchard_survey / "sim_ortho.tif", **options
    ).trees
    assert (applied["lai_low"] < applied["lai_high"]).all()


def test_tiles_units_and_axes_change_nothing_and_there_is_no_lai_without_readings(
    cloud, trees, tmp_path, monkeypatch
):
    monkeypatch.setattr("plant3d.pipelines.orchard_surveys.cloud.LONGEST_TILE_M", 14)
    origin = cloud.xyz.min(axis=0)
    np.save(tmp_path / "turned.npy", 100 * (cloud.xyz - origin)[:, [0, 2, 1]])
    for options, message in [({"unit": "cm", "up": "z"}, "Pass --up y"), ({"up": "y"}, "pass --unit")]:
        with pytest.raises(InputError, match=message):
            orchard(tmp_path / "turned.npy", tmp_path / "out", **options)
    results = orchard(tmp_path / "turned.npy", tmp_path / "out", unit="cm")
    assert "Took y as up for the survey." in results.summary
    found = beside(
        trees,
        results.trees.assign(x=results.trees["x"] / 100 + origin[0], y=results.trees["y"] / 100 + origin[1]),
    )
    assert found[MEASURES].to_numpy() == pytest.approx(trees[MEASURES].to_numpy(), rel=0.06)
    assert "lai" not in found and any("--field-lai" in line for line in results.summary)


def test_a_model_of_simulated_trees_does_not_pass_for_a_measurement(cloud, done, tmp_path):
    plant3d.write(replace(cloud.select(slice(None, None, 20)), attributes={}), tmp_path / "real.laz")
    for checkpoint in (locate("bundled", "citrus_lai"), done / "calibration.ckpt"):
        with pytest.raises(InputError, match="knows only simulated trees"):
            orchard(tmp_path / "real.laz", tmp_path / "out", checkpoints=[checkpoint])
    assert not (tmp_path / "out").exists()


def test_a_calibration_is_refused_for_a_sparser_cloud(cloud, done, tmp_path):
    plant3d.write(cloud.select(slice(None, None, 4)), tmp_path / "sparse.laz")
    with pytest.raises(InputError, match="points on a square metre"):
        orchard(tmp_path / "sparse.laz", tmp_path / "out", checkpoints=[done / "calibration.ckpt"])


def test_a_cloud_without_its_ground_is_refused(cloud, tmp_path):
    local = cloud.xyz - cloud.xyz.min(axis=0)
    plant3d.write(
        cloud.select(local[:, 2] > estimate_dtm(local, 0.1).at(local) + 0.4), tmp_path / "crowns.laz"
    )
    with pytest.raises(InputError, match="no ground"):
        orchard(tmp_path / "crowns.laz", tmp_path / "out")


def test_names_plots_and_dates_reach_the_tables(orchard_survey, trees, tmp_path):
    planted = trees[["x", "y"]].assign(Tree=[f"=T{number}" for number in trees["tree"]])
    planted.loc[len(planted)] = [trees["x"].min() - 9, trees["y"].min(), "gone"]
    planted.to_csv(tmp_path / "ids.csv", index=False)
    row = shapely.multipoints(trees[["x", "y"]][:6]).envelope.buffer(1)
    feature = {
        "type": "Feature",
        "geometry": row.__geo_interface__,
        "properties": {"Plot": "A", "cover": "clover"},
    }
    (tmp_path / "plots.geojson").write_text(json.dumps(feature))
    options = {"ids": tmp_path / "ids.csv", "layout": tmp_path / "plots.geojson", "date": "2027-03-02"}
    results = orchard(orchard_survey / "sim_cloud.laz", tmp_path / "out", **options)
    assert list(results.missing["tree"]) == ["gone"] and list(results.trees["tree"]) == list(
        planted["Tree"][:-1]
    )
    assert results.plots.loc[0, ["plot", "plot_cover", "date", "tree_count"]].tolist() == [
        "A",
        "clover",
        "2027-03-02",
        6,
    ]
    assert results.plots["height_m"][0] == pytest.approx(trees["height_m"][:6].mean(), abs=1e-3)
    assert "\n=T1" not in (tmp_path / "out" / "trees.csv").read_text()


def test_an_orthophoto_of_another_place_is_refused(orchard_survey, tmp_path):
    with rasterio.open(
        tmp_path / "far.tif", "w", "GTiff", 4, 4, 3, UTM, rasterio.Affine(1, 0, 5, 0, -1, 5), "uint8"
    ):
        pass
    with pytest.raises(InputError, match="does not overlap"):
        orchard(orchard_survey / "sim_cloud.laz", tmp_path / "out", ortho=tmp_path / "far.tif")


def matched(tmp_path, text, trees, cloud):
    (tmp_path / "lai.csv").write_text(text)
    frame = LocalFrame.near(cloud)
    area = ScanArea(frame, frame.to_local(cloud.xyz)[:, :2])
    return Readings.read(tmp_path / "lai.csv").match(
        trees, frame.from_map(trees[["x", "y"]].to_numpy()), area
    )


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("x,y,lai", "{x},{y},1.5"),
        ("Block 4, March\n\nEasting (m);Northing (m);LAI (m2/m2)", "{x};{y};1,5\n;;"),
        ("Latitude\tLongitude\tLeaf area index", "{lat}\t{lon}\t1.5"),
        ("X,Y,id,LAI", "{lon},{lat},99,1.5"),
        ("Tree ID,LAI", "00{tree},1.5"),
        ("tree,lai,field_lai", "{tree},9,1.5"),
    ],
)
def test_readings_find_their_trees_however_they_are_saved(tmp_path, trees, cloud, header, line):
    some = trees[3:9].astype(object)
    some[["lon", "lat"]] = reproject(trees[["x", "y"]][3:9].to_numpy() + 0.2, UTM, WGS84)
    table = matched(
        tmp_path, "\n".join([header, *(line.format(**row) for _, row in some.iterrows())]), trees, cloud
    )
    assert list(table["tree"]) == list(some["tree"]) and set(table["lai"]) == {1.5}


def test_doubtful_readings_are_listed_and_left_out_and_repeats_are_averaged(orchard_survey, trees, tmp_path):
    xy = trees[["x", "y"]].to_numpy()
    nearest = min(KDTree(xy).query_pairs(9), key=lambda pair: np.hypot(*(xy[pair[0]] - xy[pair[1]])))
    rows = [
        *np.column_stack([xy[:5], range(1, 6)]),
        [*xy[0], 2],
        [*xy[list(nearest)].mean(axis=0), 9],
        [*xy[0] - 50, 9],
    ]
    pd.DataFrame([*rows, [None, None, 9]], columns=["x", "y", "lai"]).to_csv(
        tmp_path / "lai.csv", index=False
    )
    results = orchard(orchard_survey / "sim_cloud.laz", tmp_path / "out", field_lai=tmp_path / "lai.csv")
    assert [status[:8] for status in results.matches["status"][5:]] == [
        "matched",
        "could be",
        "no tree ",
        "no posit",
    ]
    assert list(results.trees["field_lai"].dropna()) == [1.5, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lai\n1.5", "does not say where"),
        ("tree,lai\n1,2\n2,2.5", "belong to 2 trees"),
        ("tree,lai\n1,-999", "lai of 1 is -999"),
        ("tree,lai\n1,n/a", "has no readings"),
        ("x,y,lai\n2593010,655010,2", "not swapped"),
    ],
)
def test_useless_readings_are_named(tmp_path, trees, cloud, text, message):
    with pytest.raises(InputError, match=message):
        matched(tmp_path, text, trees, cloud)


def test_four_real_trees_are_four(shared_data, tmp_path):
    assert len(orchard(shared_data / "trees" / "four_trees.ply", tmp_path).trees) == 4


def test_real_peach_trees_on_a_map_and_a_real_plantation_without_one(shared_data, tmp_path):
    true = pd.read_csv(ids := shared_data / "trees/peach/adults.csv", dtype={"tree": str})
    found = orchard(shared_data / "trees/peach/cloud.laz", tmp_path / "peach", ids=ids).trees.merge(
        true, on="tree"
    )
    assert (found["crown_area_m2"] / found["area_m2"]).between(
        1, 1.6
    ).sum() == 12  # hulls, over lobed outlines
    assert 35 <= len(orchard(shared_data / "trees/eucalyptus/P202310013.laz", tmp_path / "plot").trees) <= 70


def test_an_earth_centred_survey_is_measured_in_its_own_coordinates(orchard_survey, cloud, trees, tmp_path):
    plant3d.write(
        replace(cloud, xyz=reproject(cloud.xyz, UTM, "EPSG:4978"), crs="EPSG:4978"), tmp_path / "a.laz"
    )
    first = orchard(tmp_path / "a.laz", tmp_path / "one", ortho=orchard_survey / "sim_ortho.tif").trees
    placed = pd.DataFrame(
        reproject(first[["x", "y", "z"]].to_numpy(), "EPSG:4978", UTM), columns=["x", "y", "z"]
    )
    np.testing.assert_allclose(first["height_m"], beside(placed, trees)["height_m"], rtol=0.03)
    assert orchard(tmp_path / "a.laz", tmp_path / "two", ids=tmp_path / "one" / "trees.csv").missing.empty


def test_cover_is_blank_where_the_points_are_too_sparse_to_show_gaps(cloud, trees, tmp_path):
    plant3d.write(cloud.select(np.random.default_rng(0).random(len(cloud)) < 0.1), tmp_path / "sparse.laz")
    sparse = orchard(tmp_path / "sparse.laz", tmp_path / "out").trees
    assert sparse["cover"].isna().all() and sparse["height_m"].notna().all() and trees["cover"].notna().all()
