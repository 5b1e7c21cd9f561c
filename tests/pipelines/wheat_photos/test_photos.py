import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

import plant3d
from plant3d import InputError
from plant3d.cli import main
from plant3d.io.datasets.descriptions import EXAMPLE, Description
from plant3d.io.paths import find_images
from plant3d.pipelines import generate, wheat
from plant3d.pipelines.wheat_photos.catalogue import catalogue
from plant3d.pipelines.wheat_photos.stages import plant_stages
from plant3d.simulation.wheat.growth import Genotype, grow_wheat, plant_height
from plant3d.simulation.wheat.turntable import Rig, photograph, turned

AGES = {"2027-03-12": 1.5, "2027-03-18": 2.5, "2027-04-25": 11}


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """One plant from two sides on three days, with a manifest that also has its true height."""
    folder, genotype, rows = tmp_path_factory.mktemp("trial"), Genotype.random(np.random.default_rng(4)), []
    (pot := folder / "photos" / "pot7_sown_2027-03-01").mkdir(parents=True)
    for day, age in AGES.items():
        plant = grow_wheat(genotype, age)
        for view in (0, 1):
            shot, exif = photograph(plant, turned(plant.surfaces(), view), Rig.studio(), 448), Image.Exif()
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = (
                f"{day.replace('-', ':')} 12:00:00"
            )
            Image.fromarray(shot.image).save(pot / f"IMG_{len(rows)}.jpg", exif=exif, quality=92)
            rows.append((f"IMG_{len(rows)}.jpg", "=P1", 1000 * shot.pixel_m, plant_height(plant.surfaces())))
    pd.DataFrame(rows, columns=["Image", "Plant", "mm_per_pixel", "true"]).to_csv(
        folder / "manifest.csv", index=False
    )
    pd.DataFrame({"time": pd.date_range("2027-03-01", "2027-05-01"), "temp": 20}).to_csv(
        folder / "log.csv", index=False
    )
    return folder


def test_photos_give_stages_degree_days_heights_and_clouds(trial, tmp_path):
    flags = [f"--manifest={trial}/manifest.csv", f"--sensors={trial}/log.csv", f"--out={tmp_path}"]
    assert main(["wheat", f"{trial}/photos", *flags]) == 0
    photos, stages = (pd.read_csv(tmp_path / name) for name in ("photos.csv", "stages.csv"))
    assert list(photos["zadoks"]) == [11, 11, 12, 12, 55, 55] and not photos["plant"][0].startswith("=")
    assert list(photos["degree_days"][::2]) == [230, 350, 1110]
    assert list(photos["height_m"]) == pytest.approx(
        list(pd.read_csv(trial / "manifest.csv")["true"]), rel=0.12
    )
    assert list(stages["zadoks"]) == [11, 12, 13, 39, 55] and stages["not_before"].isna().tolist() == [
        True,
        *[False] * 4,
    ]
    assert Description.parse(photos["description"][0])._replace(height_cm=None) == (
        "seedling",
        None,
        1,
        1,
        0,
        12,
        20,
        None,
    )
    cloud = plant3d.read(tmp_path / "clouds" / "IMG_5.laz")
    assert cloud.synthetic.all() and cloud.xyz[:, 2].max() == pytest.approx(photos["height_m"][5], rel=0.03)
    assert cloud.attributes["organ"].max() >= photos["leaf_count"][5]


@pytest.mark.parametrize("method", ["grass", "paper"])
def test_without_a_scale_nothing_is_in_metres_and_a_bad_photo_stops_no_other(trial, tmp_path, method):
    (tmp_path / "bad.jpg").write_text("no image")
    results = wheat([next(trial.rglob("IMG_2.jpg")), tmp_path / "bad.jpg"], tmp_path / "out", method=method)
    assert len(results.failures) == 1 and results.photos["height_m"].isna().all()
    assert results.photos.iloc[0][["plant", "days_after_sowing"]].tolist() == ["pot7", 17.5]
    assert " cm" not in results.photos["description"].iloc[0]
    assert plant3d.read(tmp_path / "out" / "clouds" / "IMG_2.laz").xyz[:, 2].max() == pytest.approx(
        1, abs=0.03
    )


def series(*days):
    rows = [
        (pd.Timestamp("2027-03-01") + pd.Timedelta(days=day), code)
        for day, codes in enumerate(days)
        for code in codes
    ]
    return pd.DataFrame(rows, columns=["time", "zadoks"]).assign(
        plant="a", days_after_sowing=0, degree_days=0
    )


def test_views_vote_and_a_plant_never_goes_back():
    codes, stages = plant_stages(
        series([11, 11, 12], [12, 12, 11], [12, 12], [11, 11], [12, 12, 12], [13, 13], [39, 21, 39])
    )
    assert list(codes) == [11] * 3 + [12] * 10 + [13] * 2 + [39] * 3
    assert stages.set_index("zadoks").loc[13, ["not_before", "not_after"]].map(
        lambda time: time.day
    ).tolist() == [5, 6]
    assert list(stages["zadoks"]) == [11, 12, 13, 39]


def test_photos_of_many_plants_in_one_folder_are_not_one_plants_course():
    assert plant_stages(series([10, 55, 12, 39], [55, 11, 11, 21])) is None


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["1.jpg,a"], "could be"),
        (["a/1.jpg,a"], "no row for"),
        (["a\\1,a,,2027-03-01", "b/1.JPG,a,,2027-03-02"], "two sowing dates"),
        (["a/1,a,2027-02-01,2027-03-01", "b/1,b"], "before its plant was sown"),
        (["a/1,a,02/03/2027", "b/1,b"], "day-first or month-first"),
    ],
)
def test_a_doubtful_manifest_is_named(tmp_path, rows, message):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "1.jpg").touch()
    (tmp_path / "m.csv").write_text("\n".join(["file,pot,date,sown", *rows]))
    with pytest.raises(InputError, match=message):
        catalogue(find_images([tmp_path]), tmp_path / "m.csv", None)


def test_a_generated_plant_follows_its_text_and_says_what_it_is(tmp_path):
    assert main(["generate", EXAMPLE, f"--out={tmp_path}"]) == 0
    row, cloud = pd.read_csv(tmp_path / "plants.csv").iloc[0], plant3d.read(tmp_path / "plant.ply")
    assert row[["plant", "height_m", "unfolded_leaves", "synthetic_share"]].tolist() == [
        "generated",
        0.62,
        6,
        1,
    ]
    assert cloud.synthetic.all() and cloud.xyz[:, 2].max() == pytest.approx(0.62, rel=0.02)
    assert len(np.unique(cloud.attributes["organ"])) == 1 + row["leaf_count"]
    assert "generated" in Image.open(tmp_path / "image.png").text["Comment"]
    again, other = (generate(EXAMPLE, tmp_path, seed=seed, overwrite=True).plant.cloud.xyz for seed in (0, 1))
    assert again == pytest.approx(cloud.xyz) and not np.allclose(again, other)


def test_the_papers_chain_stays_selectable_and_an_impossible_plant_is_refused(tmp_path):
    cloud = generate(EXAMPLE, tmp_path / "paper", method="paper").plant.cloud
    assert len(cloud) == 1024 and cloud.xyz[:, 2].max() == pytest.approx(0.62)
    with pytest.raises(InputError, match="The nearest is"):
        generate("seedling, 12 unfolded leaves", tmp_path / "none")
    assert not (tmp_path / "none").exists()
