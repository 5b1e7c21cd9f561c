from pathlib import Path

import pandas as pd
import pytest

from plant3d import InputError
from plant3d.io.paths import distinct_names
from plant3d.pipelines.wheat_photos.catalogue import catalogue

DAYS = ("2027-03-14", "2027-03-16")


def plants_of(names, manifest=None):
    paths = [Path("/trial2027/photos", name) for name in names]
    table, doubts = catalogue(dict(zip(distinct_names(paths), paths, strict=True)), manifest, None)
    return table, doubts


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("pot{pot}/{day}.jpg", "pot{}"),
        ("pot{pot}_{day}.jpg", "pot{}"),
        ("{day}_Pot {pot}_side.jpg", "Pot {}"),
        ("{day}/pot{pot}.jpg", "pot{}"),
        ("{day}/pot{pot}/IMG_00{pot}{day[9]}.jpg", "pot{}"),
        ("pot{pot}/side/{day}.jpg", "pot{}"),
        ("side/pot{pot}/{day}_a.jpg", "pot{}"),
        ("pot{pot}/kamera/{day}.jpg", "pot{}"),
        ("A{pot}/images/{day}.jpg", "A{}"),
        ("A{pot}/{day}/side/x.jpg", "A{}"),
        ("tray{pot}/pot1/{day}.jpg", "tray{}/pot1"),
        ("wet/A{pot}_{day}.jpg", "A{}"),
        ("pot{pot}_sown_2027-03-01/{day}.jpg", "pot{}"),
        ("pot{pot}_{day}_120.jpg", "pot{}"),
        ("{pot}/{day}.jpg", "{}"),
    ],
)
def test_three_plants_on_two_days_however_their_files_are_named(pattern, name):
    table, _ = plants_of([pattern.format(pot=pot, day=day) for pot in (1, 2, 3) for day in DAYS])
    assert list(table["plant"]) == [name.format(pot) for pot in (1, 1, 2, 2, 3, 3)]
    assert list(table["time"]) == list(pd.to_datetime(DAYS)) * 3


@pytest.mark.parametrize(
    "names",
    [["A7/0.jpg", "A7/120.jpg"], ["pot7/a.jpg", "pot7/b.jpg"], ["2027-03-14_x.jpg", "2027-03-16_y.jpg"]],
)
def test_views_and_days_of_one_plant_stay_together(names):
    table, doubts = plants_of(names)
    assert table["plant"].nunique() == 1 and not doubts


@pytest.mark.parametrize("names", [["IMG_1.jpg", "IMG_2.jpg"], ["2027-03-14_a.jpg", "2027-03-14_b.jpg"]])
def test_photos_that_may_be_of_several_plants_are_kept_apart_with_a_message(names):
    table, doubts = plants_of(names)
    assert table["plant"].nunique() == 2 and "--manifest" in doubts[0]


def test_a_manifest_names_plants_under_any_usual_heading_but_not_twice(tmp_path):
    (manifest := tmp_path / "m.csv").write_text("File name,Pot ID\na.jpg,7\nb.jpg,7\nc.jpg,8\n")
    assert list(plants_of(["a.jpg", "b.jpg", "c.jpg"], manifest)[0]["plant"]) == ["7", "7", "8"]
    manifest.write_text("image,tray,pot\na.jpg,1,7\nb.jpg,2,7\n")
    with pytest.raises(InputError, match="pot 7 has both tray 1 and 2"):
        plants_of(["a.jpg", "b.jpg"], manifest)
