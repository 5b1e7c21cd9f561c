"""What must hold for any file, tried on seeded random ones."""

import csv
from contextlib import suppress

import numpy as np
import pytest

import plant3d
from plant3d import Cloud, InputError
from plant3d.io.datasets.box_labels import read_yolo
from plant3d.io.tables.reading import number_in, read_table
from plant3d.io.tables.sensor_logs import SensorLog

SUFFIXES = [".las", ".laz", ".ply", ".pcd", ".e57", ".npy", ".csv", ".xyz"]


def random_cloud(rng):
    count = int(rng.integers(1, 300))
    xyz = rng.normal(size=(count, 3)) * 10 ** rng.uniform(-2, 3) + rng.normal(size=3) * 10 ** rng.uniform(
        0, 6.5
    )
    types = rng.choice(["uint8", "int16", "int32", "float32", "float64"], rng.integers(4))
    attributes = {f"trait_{n}": rng.uniform(0, 250, count).astype(kind) for n, kind in enumerate(types)}
    return Cloud(xyz, attributes | {"synthetic": rng.random(count) < 0.5})


def save_as_people_do(path, rows, rng):
    """With any separator, decimal mark, quoting, case, line ending, BOM, title and empty rows."""
    separator, mark = rng.choice(list(",;\t|")), rng.choice(list(".,"))
    header = [rng.choice([str.upper, str.title, str.lower])(name) for name in rows[0]]
    lines = [header, *([str(cell).replace(".", mark) for cell in row] for row in rows[1:])]
    for _ in range(rng.integers(3)):
        lines.insert(rng.integers(1, len(lines) + 1), [""] * rng.choice([0, len(header)]))
    with path.open("w", encoding=rng.choice(["utf-8", "utf-8-sig"]), newline="") as file:
        style = {"lineterminator": rng.choice(["\n", "\r\n"]), "quoting": int(rng.integers(2))}
        csv.writer(file, delimiter=separator, **style).writerows(
            [["Trial at Évora"], []][: rng.integers(3)] + lines
        )
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_any_cloud_comes_back(tmp_path, suffix):
    for seed in range(12):
        cloud = random_cloud(np.random.default_rng(seed))
        plant3d.write(cloud, path := tmp_path / f"{seed}{suffix}")
        found = plant3d.read(path)
        added = cloud.synthetic.any() and suffix == ".pcd"  # these may be rounded to float32
        tolerance = 1e-4 if "la" in suffix else 1e-7 * np.abs(cloud.xyz).max() * added
        assert np.abs(found.xyz - cloud.xyz).max() <= tolerance, seed
        assert np.array_equal(found.synthetic, cloud.synthetic), seed
        for name in cloud.attributes.keys() - {"synthetic"}:
            assert np.array_equal(found.attributes[name], cloud.attributes[name]), (seed, name)


@pytest.mark.parametrize("suffix", SUFFIXES[:-2])
def test_a_file_cut_anywhere_is_whole_or_refused(tmp_path, suffix):
    rng = np.random.default_rng(0)
    plant3d.write(random_cloud(rng), path := tmp_path / f"cloud{suffix}")
    whole, content = plant3d.read(path), path.read_bytes()
    for end in rng.integers(len(content), size=40):
        path.write_bytes(content[:end])
        with suppress(InputError):
            assert np.array_equal(plant3d.read(path).xyz, whole.xyz), end


@pytest.mark.parametrize("seed", range(40))
def test_clouds_tables_and_logs_read_alike_however_they_were_saved(tmp_path, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "saved.csv"
    values = rng.uniform(1, 30, (6, 3)).round(4)
    assert np.array_equal(plant3d.read(save_as_people_do(path, ["xyz", *values], rng)).xyz, values)

    columns = ["x", "y", "lai"]
    rows = read_table(save_as_people_do(path, [columns, *values], rng), "lai")
    assert [[number_in(row, name, path, "a tree") for name in columns] for row in rows] == values.tolist()

    readings = [(f"2027-03-{day + 10} 12:00", degrees) for day, degrees in enumerate(values[:, 0])]
    log = SensorLog.read(save_as_people_do(path, [("time", "temperature"), *readings], rng))
    assert log.temperature.tolist() == values[:, 0].tolist() and log.temperature.index[0].day == 10


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    (path := tmp_path / "saved.csv").write_text("x,y,z,lai,site\n1,2,3,4,Évora\n", encoding)
    for reader in (plant3d.read, lambda path: read_table(path, "lai"), lambda path: read_yolo(path, [])):
        with pytest.raises(InputError, match="UTF-8"):
            reader(path)


def test_a_comma_beside_decimal_points_is_not_guessed(tmp_path):
    (path := tmp_path / "t.csv").write_text("x;lai\n412,345;2,5\n")
    assert number_in(read_table(path, "lai")[0], "x", path, "a") == 412.345
    path.write_text("x;lai\n412,345;2.5\n")
    with pytest.raises(InputError, match="could be thousands"):
        number_in(read_table(path, "lai")[0], "x", path, "a")
