"""From scans to a trial: following leaves, correcting labels, hand measurements and groups."""

import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import plant3d
from plant3d import InputError
from plant3d.cli import main
from plant3d.datamodules.folders.corn import find_plants
from plant3d.datamodules.samples.completion import load_plant
from plant3d.geometry.plant.tracking import Scan, track_leaves
from plant3d.pipelines import traits
from plant3d.simulation import grow_maize, sample_surfaces
from plant3d.simulation.occlusion import turned

DAYS = ["2027-06-01", "2027-06-04", "2027-06-07", "2027-06-10"]


def on_day(day):
    """A plant that gains a leaf a date and loses its lowest on the third, turned at random."""
    shoot, blades = grow_maize(np.random.default_rng(2), 0.4), []
    for rank, blade in enumerate(shoot.blades[: 4 + day]):
        length = blade.midrib.length * min(1, 0.45 + 0.3 * (3 + day - rank))
        blades.append(replace(blade, midrib=replace(blade.midrib, length=length)))
    top = blades[-1].midrib.node
    blades = [replace(blade, midrib=replace(blade.midrib, node=blade.midrib.node / top)) for blade in blades]
    shoot = replace(shoot, blades=tuple(blades), stem=replace(shoot.stem, length=shoot.stem.length * top))
    cloud = sample_surfaces(shoot.surfaces(), 6000, rng := np.random.default_rng(day))
    cloud = cloud.select((cloud.attributes["organ"] != 1) | (day < 2))
    return turned(cloud.xyz, rng.uniform(0, 7)), cloud.attributes["organ"].astype(np.int16)


def usual(organ, truth):
    return [np.bincount(organ[truth == leaf] + 1).argmax() - 1 for leaf in np.unique(truth)[1:]]


def test_a_leaf_keeps_its_number_as_others_come_and_go(tmp_path):
    for day, date in enumerate(DAYS):
        xyz, truth = on_day(day)
        plant3d.write(
            plant3d.Cloud(xyz + day, {"truth": truth}), tmp_path / "scans" / "pot 1" / f"{date}.laz"
        )
    assert (
        main(["traits", str(tmp_path / "scans"), "--track", "--no-check", "--out", str(tmp_path / "out")])
        == 0
    )
    for date in DAYS:
        cloud = plant3d.read(tmp_path / "out" / "pot 1" / f"{date}.laz")
        organ, truth = (cloud.attributes[name][~cloud.synthetic] for name in ("organ", "truth"))
        assert usual(organ, truth) == list(np.unique(truth)[1:])
    leaves, growth = (pd.read_csv(tmp_path / "out" / name) for name in ("leaves.csv", "growth.csv"))
    assert list(leaves["leaf"][leaves["date"] == DAYS[-1]]) == [2, 3, 4, 5, 6, 7]
    assert list(growth["not_after"][4:]) == DAYS[1:] and growth["not_before"][:4].isna().all()
    assert growth["phyllochron_days"][0] == pytest.approx(3) and growth["elongation_m_per_day"][4] > 0.01
    shutil.copy(tmp_path / "scans" / "pot 1" / f"{DAYS[0]}.laz", tmp_path / "scans" / "pot 1" / "last.laz")
    with pytest.raises(InputError, match="has no date"):
        traits(tmp_path / "scans", tmp_path / "no", track=True)


@pytest.mark.parametrize("slip", ["merged", "split"])
def test_the_other_dates_mend_one_dates_slip(slip):
    scans, truths = [], []
    for day in (2, 3, 3, 3):
        xyz, truth = on_day(day)
        organ = truth.copy()
        if len(scans) == 2 and slip == "merged":
            organ[truth == 4] = 3
        elif len(scans) == 2:
            reach = np.hypot(*xyz[:, :2].T)
            organ[(truth == 4) & (reach > np.quantile(reach[truth == 4], 0.7))] = 9
        organ = np.unique(organ, return_inverse=True)[1]
        lengths = [np.linalg.norm(np.ptp(xyz[organ == leaf], axis=0)) for leaf in range(1, organ.max() + 1)]
        scans.append(Scan(xyz, organ, np.array(lengths), np.bincount(organ)[1:] / (organ == 0).sum()))
        truths.append(truth)
    followed = track_leaves(scans)
    assert [one.mended for one in followed] == [False, False, True, False]
    assert (followed[2].organ == (truths[2] - 1).clip(min=0)).mean() > 0.95


@pytest.fixture(scope="module")
def measured(tmp_path_factory, maize):
    """Four plants with a manifest, in two genotypes, beside hand measurements that are 10 cm lower."""
    folder = tmp_path_factory.mktemp("trial")
    clouds = [maize(0.3 + 0.03 * seed, seed, 4000) for seed in range(4)]
    for seed, cloud in enumerate(clouds):
        plant3d.write(plant3d.Cloud(cloud.xyz), folder / "scans" / f"00{seed}.ply")
    (folder / "m.csv").write_text("File;Genotype\n000.ply;B73\n001;B73\n002.ply;=Mo17\n003.ply;=Mo17")
    rows = [f"{seed},,{cloud.xyz[:, 2].max() - 0.1}," for seed, cloud in enumerate(clouds)]
    (folder / "hand.csv").write_text("\n".join(["Plant,leaf,height_m,length_m", *rows, "0,2,,0.3", "9,,1,"]))
    options = {"manifest": folder / "m.csv", "reference": folder / "hand.csv", "group": "Genotype"}
    return traits(folder / "scans", folder / "out", **options)


def test_hand_measurements_and_groups_are_set_beside_ours(measured):
    height, length = (measured.agreement.set_index("trait").loc[name] for name in ("height_m", "length_m"))
    assert [height["n"], length["n"]] == [4, 1] and height["r2"] > 0.95 > height["concordance"]
    assert [height["bias"], height["rmse"]] == pytest.approx([0.1, 0.1], abs=0.02)
    assert length["bias"] == pytest.approx(measured.leaves["length_m"][1] - 0.3)
    assert any(line.endswith("leaf and date: 1.") for line in measured.summary)
    groups = pd.read_csv(measured.report.parent / "groups.csv").set_index("genotype")
    assert list(groups.index) == ["'=Mo17", "B73"] and list(groups["n"]) == [2, 2]
    assert groups["height_m"]["B73"] == pytest.approx(measured.plants["height_m"][:2].mean(), rel=1e-4)


def test_given_labels_are_measured_as_they_are_and_train_without_the_pot(measured, tmp_path):
    cloud = plant3d.read(measured.report.parent / "000.ply")
    before, organ = measured.leaves[measured.leaves["plant"] == "000"], cloud.attributes["organ"]
    same = plant3d.measure(cloud, labels=True)
    assert same.traits["leaf_area_m2"] == pytest.approx(before["area_m2"].sum(), rel=0.01)
    edited = np.select([organ == 1, organ == 3], [-1, 40], organ).astype(np.float32)
    plant3d.write(replace(cloud, attributes=cloud.attributes | {"organ": edited}), tmp_path / "in" / "a.ply")
    after = traits(tmp_path / "in", tmp_path / "out", labels=True).leaves.set_index("leaf")["area_m2"]
    assert list(after.index) == [2, *range(4, len(before) + 1), 40]
    assert after[40] == pytest.approx(before["area_m2"][2], rel=0.05)
    assert (
        len(load_plant(find_plants(tmp_path / "in")[""][0], 10**6)[0])
        == ((edited >= 0) & ~cloud.synthetic).sum()
    )
    with pytest.raises(InputError, match="no `organ`"):
        plant3d.measure(plant3d.Cloud(cloud.xyz), labels=True)


@pytest.mark.skipif(not shutil.which("CloudCompare"), reason="no CloudCompare on the PATH")
def test_labels_come_back_from_cloudcompare(measured, tmp_path):
    cloud = plant3d.read(measured.report.parent / "000.ply")
    labels = {name: cloud.attributes[name] for name in ("synthetic", "organ")}
    plant3d.write(replace(cloud, attributes=labels), tmp_path / "a.csv")
    # Its dialog asks which columns to take. Its command line needs them named in its own way.
    (tmp_path / "a.csv").write_text("//" + (tmp_path / "a.csv").read_text().replace("x,y,z", "X,Y,Z"))
    count = measured.plants["leaf_count"][0]
    steps = f"-SILENT -AUTO_SAVE OFF -O a.csv -SET_ACTIVE_SF 1 -FILTER_SF -1 {count - 0.5}"
    steps += " -C_EXPORT_FMT PLY -SAVE_CLOUDS FILE a.ply"
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "HOME": str(tmp_path)}
    subprocess.run(
        ["CloudCompare", *steps.split()],
        cwd=tmp_path,
        env=environment,
        check=True,
        capture_output=True,
        timeout=120,
    )
    after = traits(tmp_path / "a.ply", tmp_path / "out", labels=True).leaves["area_m2"]
    assert list(after) == pytest.approx(list(measured.leaves["area_m2"][: count - 1]), rel=0.15)
