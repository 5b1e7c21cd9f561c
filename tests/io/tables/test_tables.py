import numpy as np
import pandas as pd
import pytest

import plant3d
from plant3d.io.clouds.las import write_chunks
from plant3d.io.tables.reading import number_in, read_table
from plant3d.io.tables.writing import write_table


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


@pytest.mark.parametrize("last", ["Total,5", "mean:,2.5", " AVERAGE ,2.5"])
def test_a_row_of_totals_is_no_plant(tmp_path, last):
    (tmp_path / "lai.csv").write_text(f"tree,lai\nSumac,2\nmean 2,3\n{last}\n")
    assert [row["tree"] for row in read_table(tmp_path / "lai.csv", "lai")] == ["Sumac", "mean 2"]


def readings(path, text):
    path.write_text(text, "utf-8")
    return [number_in(row, "lai", path, "a tree") for row in read_table(path, "lai")]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("tree,lai\na,2.5\nb,NA\nc,#N/A\nd,3\n", [2.5, 3]),
        ('lai,notes\n2.5,"windy\nand cold"\n3,5" tall\n', [2.5, 3]),
        ("tree;lai\n984;1,234\n985;2,000\n", [1.234, 2]),
        ('tree,lai\na,"1,234"\nb,"2,5"\nc,984\n', [1.234, 2.5, 984]),
        ("lai,notes,notes,\n2,a,b,\n", [2]),
    ],
)
def test_tables_that_mean_one_thing_are_read(tmp_path, text, values):
    assert readings(tmp_path / "t.csv", text) == values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('tree,lai,notes\na,1,windy\nb,2,"\nc,3,\nd,4,"\n', "line 3: a quotation mark"),
        ('tree,lai,notes\na,1,"windy\nb,2\n', "line 2: a quotation mark"),
        ("tree,lai\na,2,5\n", "line 2 has more cells"),
        ("tree,lai,\na,2,5\n", "line 2 has more cells"),
        ('tree,lai\na,"1,234"\nb,984\n', "1,234, which could be thousands"),
        ("tree;lai\na;1,234\nb;984\n", "1,234, which could be thousands"),
        ("x;lai\n0,5;1.234\n0,7;984\n", r"1\.234, which could be thousands"),
        ("lai,LAI\n1,2\n", "two columns called lai"),
    ],
)
def test_tables_that_would_lose_or_change_a_value_are_refused(tmp_path, text, cause):
    with pytest.raises(plant3d.InputError, match=cause):
        readings(tmp_path / "t.csv", text)


def test_rows_that_are_passed_over_are_named(tmp_path, caplog):
    readings(tmp_path / "t.csv", "tree,lai\na,2\n\nb,\nTotal,2\n")
    assert "2 rows" in caplog.text and "line 4, line 5" in caplog.text


def test_thousands_in_a_text_cloud_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text('x,y,z\n984,12,7\n"1,234",13,8\n')
    with pytest.raises(plant3d.InputError, match="could be thousands"):
        plant3d.read(tmp_path / "a.csv")


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    table = pd.DataFrame({"Tree": ["007", 8], "LAI": [2.5, 3], "Date": pd.Timestamp("2027-03-01")})
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["a trial"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="June", startrow=2, index=False)
    found = [[row[name] for name in ("tree", "lai", "date")] for row in read_table(path, "lai")]
    assert found == [["007", "2.5", "2027-03-01 00:00:00"], ["8", "3", "2027-03-01 00:00:00"]]
    with pd.ExcelWriter(path, mode="a") as book:
        table.to_excel(book, sheet_name="July")
    with pytest.raises(plant3d.InputError, match="June, July"):
        read_table(path, "lai")
