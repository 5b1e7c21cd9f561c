import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pye57
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from shapely.geometry import box, mapping

import plant3d
from plant3d.cli import main
from plant3d.datamodules.folders.corn import find_plants
from plant3d.io.crs import WGS84, reproject
from plant3d.pipelines import corn

CRS = "EPSG:32649"
UTM = np.array([441_000.0, 2_592_974.0, 80.0])
FORMULA = "=HYPERLINK(</script>)"


def stations(cloud, folder, suffix=".laz", **changes):
    paths = [folder / f"station_{number}{suffix}" for number in range(4)]
    for number, path in enumerate(paths):
        seen = cloud.select(cloud.attributes["station"] == number)
        intensity = (np.arange(len(seen)) % 999).astype(np.uint16)
        plant3d.write(plant3d.Cloud(seen.xyz + UTM, {"intensity": intensity}, **changes), path)
    return paths


@pytest.fixture(scope="module")
def trial(field, tmp_path_factory):
    """A run with everything that a trial adds: plots in degrees, and a planting map from a German spreadsheet."""
    (true, cloud), folder = field, tmp_path_factory.mktemp("trial")
    stations(cloud, folder / "scans", crs=CRS)
    features = []
    for name, x in (("A", 0), ("B", 0.75), ("far away", 90)):
        corners = reproject(
            np.array(box(x - 0.375, -0.15, x + 0.375, 1.05).exterior.coords) + UTM[:2], CRS, WGS84
        )
        geometry = {"type": "Polygon", "coordinates": [corners.tolist()]}
        properties = {"Plot": name, "genotype": FORMULA, "block": 20270102, "x": 1}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    (folder / "plots.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    places = [*(true[["x", "y"]].to_numpy()[1:] + 0.03), (0.4, 0.5)]
    lines = [
        f"../P{n};{x + UTM[0]:.3f};{y + UTM[1]:.3f}".replace(".", ",") for n, (x, y) in enumerate(places, 2)
    ]
    (folder / "map.csv").write_text("\n".join(["Trial 7", "", "ID;X;Y", *lines]).replace(",,/", "../"))
    flags = ["--layout", folder / "plots.geojson", "--ids", folder / "map.csv", "--date", "2027/07/15"]
    assert (
        main(list(map(str, ["corn", folder / "scans", "--out", folder / "out", "--export-plants", *flags])))
        == 0
    )
    return folder


def test_the_tables_give_the_true_plants_in_the_scans_coordinates(trial, field):
    plants, leaves, true = (
        pd.read_csv(trial / "out/plants.csv"),
        pd.read_csv(trial / "out/leaves.csv"),
        field[0],
    )
    assert np.abs(plants[["x", "y"]] - UTM[:2] - true[["x", "y"]]).max(axis=None) < 0.03
    assert (plants["height_m"] - true["height_m"]).abs().median() < 0.03
    assert (plants["leaf_count"] - true["leaf_count"]).abs().mean() < 1.5
    assert plants["leaf_area_m2"].sum() == pytest.approx(true["leaf_area_m2"].sum(), rel=0.12)
    assert (plants["measured_leaf_area_m2"] < plants["leaf_area_m2"]).all()
    by_plant = leaves.groupby("number")["area_m2"]
    assert list(by_plant.size()) == list(plants["leaf_count"])
    assert list(by_plant.sum()) == pytest.approx(list(plants["leaf_area_m2"]), rel=1e-4)


def test_plots_dates_and_names_reach_every_table(trial):
    plants, leaves, plots, missing = (
        pd.read_csv(trial / f"out/{name}.csv") for name in ("plants", "leaves", "plots", "missing")
    )
    assert list(plants["plant"]) == ["new_1", *(f"../P{n}" for n in range(2, 9))]
    assert list(missing["plant"]) == ["../P9"] and list(plants["plot"]) == list("AAAABBBB")
    for table in (plants, leaves, plots):
        shared = table[["genotype", "block", "plot_x", "date"]].drop_duplicates()
        assert shared.to_numpy().tolist() == [[f"'{FORMULA}", 20270102, 1, "2027-07-15"]]
    assert list(plots["plant_count"]) == [4, 4]
    assert plots["lai"][0] == pytest.approx(plants["leaf_area_m2"][:4].sum() / 0.9, rel=1e-3)


def test_the_cloud_keeps_measured_points_with_their_attributes_and_flags_the_rest(trial):
    cloud = plant3d.read(trial / "out/plants.laz")
    measured = cloud.select(~cloud.synthetic)
    scans = [plant3d.read(path) for path in sorted((trial / "scans").iterdir())]
    distance, row = KDTree(np.vstack([scan.xyz for scan in scans])).query(measured.xyz)
    intensity = np.concatenate([scan.attributes["intensity"] for scan in scans])[row]
    assert distance.max() < 1e-6 and (intensity == measured.attributes["intensity"]).mean() > 0.999
    assert (
        cloud.crs == scans[0].crs
        and cloud.synthetic.any()
        and set(cloud.attributes["plant"]) == set(range(1, 9))
    )
    exported = [plant3d.read(plant.complete) for plant in find_plants(trial / "out/plants")[""]]
    assert len(exported) == 8 and sum(map(len, exported)) == len(measured)
    assert all(plant.attributes["organ"].max() > 3 and not plant.synthetic.any() for plant in exported)


def test_small_tiles_feet_and_another_up_axis_give_the_same_plants(trial, field, tmp_path, monkeypatch):
    monkeypatch.setattr("plant3d.pipelines.corn_scans.field_plants.TILE_POINTS", 1000)
    plant3d.write(
        plant3d.Cloud(field[1].xyz[:, [1, 2, 0]] / 0.3048, crs="EPSG:2236", unit="ft"), tmp_path / "a.ply"
    )
    found = corn([tmp_path / "a.ply"], tmp_path / "out", up="y", complete=False)
    expected = pd.read_csv(trial / "out/plants.csv")
    rows = KDTree(found.plants[["y", "x"]] * 0.3048).query(
        expected[["x", "y"]] - UTM[:2], distance_upper_bound=0.02
    )[1]
    assert sorted(rows) == list(range(8)) and not found.plants["synthetic_share"].any()
    assert list(found.plants["leaf_area_m2"][rows]) == pytest.approx(
        list(expected["measured_leaf_area_m2"]), rel=0.15
    )
    assert found.plots["ground_area_m2"][0] == pytest.approx(8 * 0.75 * 0.3, rel=0.12)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: replace(c, xyz=c.xyz * 1000), "--unit mm"),
        (lambda c: replace(c, xyz=c.xyz * 100), "Pass --unit cm"),
        (
            lambda c: replace(c, xyz=c.xyz + np.outer(c.attributes["station"] == 1, [0.1, 0, 0])),
            "do not line up",
        ),
        (lambda c: replace(c, xyz=c.xyz + np.outer(c.attributes["station"] == 1, [40, 0, 0])), "m apart"),
        (lambda c: c.select(c.attributes["plant"] == 0), "No upright corn plant"),
    ],
    ids=["millimetres", "centimetres", "shifted", "apart", "no plants"],
)
def test_a_wrong_scan_is_refused_and_nothing_is_left(field, tmp_path, capsys, change, cause):
    stations(change(field[1].select(slice(None, None, 2))), tmp_path / "scans")
    assert main(["corn", str(tmp_path / "scans"), "--out", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_field_in_degrees_gives_the_same_plants_and_keeps_its_withheld_points(field, trial, tmp_path):
    xyz = np.vstack([field[1].xyz, field[1].xyz[::50] + np.array([0.1, 0, 0.5])])
    withheld = {"withheld": np.arange(len(xyz)) >= len(field[1])}
    cloud = plant3d.Cloud(reproject(xyz + UTM, CRS, "EPSG:4326"), withheld, "EPSG:4326", "degree", z_unit="m")
    plant3d.write(cloud, tmp_path / "a.laz")
    results = corn(tmp_path / "a.laz", tmp_path / "out", layout=trial / "plots.geojson")
    expected = pd.read_csv(trial / "out" / "plants.csv")
    distances, rows = KDTree(expected[["x", "y"]]).query(
        reproject(results.plants[["x", "y"]].to_numpy(), WGS84, CRS)
    )
    assert len(rows) == len(expected) and distances.max() < 0.02
    np.testing.assert_allclose(results.plants["height_m"], expected["height_m"][rows], rtol=0.03)
    np.testing.assert_allclose(results.plots["ground_area_m2"], 0.9, rtol=0.01)
    kept = plant3d.read(tmp_path / "out" / "plants.laz").attributes
    assert (kept["plant"] == 0).sum() == kept["withheld"].sum() == withheld["withheld"].sum()


def test_an_earlier_table_can_name_the_plants_but_is_not_replaced(trial):
    with pytest.raises(plant3d.InputError, match="replace the input"):
        corn(trial / "scans", trial / "out", ids=trial / "out" / "plants.csv", overwrite=True)


@pytest.mark.parametrize(
    ("option", "content", "cause"),
    [
        ("layout", "plot,x", "not GeoJSON"),
        ("layout", json.dumps({"type": "Feature", "geometry": mapping(box(900, 0, 901, 1))}), "No plot"),
        ("ids", "plant,x,y\na,1,2\na,3,4", "twice"),
        ("ids", "plant,x,y\na,1,", "y of a is blank"),
        ("ids", "plant,x,y\na,1,2", "lies in the scan"),
        ("date", "01/02/2027", "year, month and day"),
    ],
)
def test_a_wrong_trial_file_is_refused_before_the_work(trial, tmp_path, monkeypatch, option, content, cause):
    monkeypatch.delattr("plant3d.pipelines.corn_scans.field.measure_field")
    (tmp_path / "given").write_text(content)
    with pytest.raises(plant3d.InputError, match=cause):
        corn(
            [trial / "scans"],
            tmp_path / "out",
            **{option: content if option == "date" else tmp_path / "given"},
        )


def test_earlier_results_and_scans_are_never_replaced_unasked(trial):
    with pytest.raises(plant3d.InputError, match="--overwrite"):
        corn([trial / "scans"], trial / "out")
    with pytest.raises(plant3d.InputError, match="would replace"):
        corn([trial / "out/plants.laz"], trial / "out", overwrite=True)


def test_the_real_plots_stems_are_found(shared_data):
    from plant3d.geometry.field.stem_detection import find_stems
    from plant3d.geometry.field.vegetation import find_vegetation

    feet = find_stems(find_vegetation(plant3d.read(shared_data / "maize/field/plot.laz").xyz)).feet[:, :2]
    found = (KDTree(feet).query(pd.read_csv(shared_data / "maize/field/stems.csv"))[0] < 0.15).sum()
    assert found >= 37 and len(feet) - found <= 3


def test_the_scans_of_an_e57_file_are_stations_with_their_poses_applied(field, tmp_path):
    cloud = field[1].select(slice(None, None, 2))
    for name, error in (("right.e57", 0), ("wrong.e57", 0.2)):
        with pye57.E57(str(tmp_path / name), mode="w") as file:
            for number in range(4):
                turn, place = Rotation.from_euler("z", number), np.array([number, 5.0, 1.0])
                own = turn.inv().apply(cloud.xyz[cloud.attributes["station"] == number] - place)
                columns = {f"cartesian{axis}": values for axis, values in zip("XYZ", own.T, strict=True)}
                file.write_scan_raw(
                    columns, rotation=np.roll(turn.as_quat(), 1), translation=place + error * (number == 3)
                )
    found = corn([tmp_path / "right.e57"], tmp_path / "out", complete=False).plants
    assert np.abs(found[["x", "y"]] - field[0][["x", "y"]]).max(axis=None) < 0.03
    with pytest.raises(plant3d.InputError, match=r"scan 3 of .* do not line up"):
        corn([tmp_path / "wrong.e57"], tmp_path / "other")
