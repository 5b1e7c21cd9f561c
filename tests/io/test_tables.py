import numpy as np
import pandas as pd
import pytest

import plant3d
from plant3d.io import staged_results
from plant3d.io.las import write_chunks
from plant3d.io.tables import number_in, read_table, write_table


@pytest.mark.parametrize("cell", ["441000.25", "441000,25", "441,000.25", "441.000,25", "441\xa0000,25"])
def test_numbers_are_read_as_spreadsheets_write_them(cell, tmp_path):
    assert number_in({"x": cell}, "x", tmp_path, "a") == 441000.25


def test_names_and_coordinates_come_back_as_they_were(tmp_path):
    names = ["12", "007", "=1+1", "1e5"]
    write_table(
        pd.DataFrame({"plant": names, "y": 2592974.1234, "a": np.pi}), tmp_path / "t.csv", exact=["y"]
    )
    assert (tmp_path / "t.csv").read_text().splitlines()[1:3] == [
        "12,2592974.1234,3.14159",
        "'007,2592974.1234,3.14159",
    ]
    assert [row["plant"] for row in read_table(tmp_path / "t.csv", "plant")] == names


def test_chunks_with_different_attributes_make_one_file(tmp_path):
    rng = np.random.default_rng(0)
    colour = {name: rng.integers(256, size=50, dtype=np.uint8) for name in ("red", "green", "blue")}
    first = plant3d.Cloud(rng.random((50, 3)), colour | {"intensity": rng.random(50)})
    second = plant3d.Cloud(rng.random((20, 3)), {"intensity": np.arange(20.0)})
    write_chunks([first, second], first, tmp_path / "a.laz")
    found = plant3d.read(tmp_path / "a.laz").attributes
    assert list(found["red"]) == [*colour["red"], *[0] * 20]
    assert list(found["intensity"]) == [*first.attributes["intensity"], *range(20)]


def test_results_arrive_together_or_not_at_all(tmp_path):
    for name in ("a.csv", "stale.csv", "mine.txt"):
        (tmp_path / name).write_text("earlier")
    with (
        pytest.raises(OSError, match="full"),
        staged_results(tmp_path, ["a.csv"], True, ["stale.csv"]) as folder,
    ):
        (folder / "a.csv").write_text("half")
        raise OSError("full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"] * 3
    with staged_results(tmp_path, ["a.csv"], True, ["stale.csv"]) as folder:
        (folder / "a.csv").write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "a.csv": "new",
        "mine.txt": "earlier",
    }


@pytest.mark.parametrize("last", ["Total,5", "mean:,2.5", " AVERAGE ,2.5"])
def test_a_row_of_totals_is_no_plant(tmp_path, last):
    (tmp_path / "lai.csv").write_text(f"tree,lai\nSumac,2\nmean 2,3\n{last}\n")
    assert [row["tree"] for row in read_table(tmp_path / "lai.csv", "lai")] == ["Sumac", "mean 2"]
