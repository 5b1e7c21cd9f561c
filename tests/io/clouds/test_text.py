import csv

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from plant3d import Cloud, InputError, write
from plant3d.io.tables.cells import BLOCK_LINES

ROWS = "1.5,4320978.61,-3.25,7\n2.5,4320979.125,0.5,8\n"
CLEAN = "x,y,z,organ\n" + ROWS
XYZ = [[1.5, 4320978.61, -3.25], [2.5, 4320979.125, 0.5]]


@pytest.fixture(autouse=True, params=["small file", "large file"])
def either_parser(request, monkeypatch):
    """Large files go through another parser, which must agree."""
    if request.param == "large file":
        monkeypatch.setattr("plant3d.io.tables.cells.BLOCK_LINES", 1)


def quoted(text):
    return "".join('"' + line.replace(";", '","') + '"\n' for line in text.splitlines())


EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAME_AS_CLEAN = {
    "semicolons and decimal commas": EUROPEAN,
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "quoted decimal commas": quoted(EUROPEAN),
    "quoted": quoted(CLEAN.replace(",", ";")),
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", " ,  "),
    "title": "Plot 7, scanned 2026-06-01\n\n" + CLEAN,
    "title naming the axes": "Export of X Y Z\n" + CLEAN,
    "title of numbers": "2026 06 01\n" + CLEAN,
    "count line": "2\n" + CLEAN,
    "units line": "x,y,z,organ\nm,m,m,-\n" + ROWS,
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n,,,\n"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "upper case": CLEAN.upper(),
    "cloudcompare": "//X,Y,Z,organ\n2\n" + ROWS,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "comments": "# scanner 2\n" + CLEAN + "# end\n",
    "no final newline": CLEAN.rstrip(),
    "reordered": "organ,Z,Easting,Northing\n7,-3.25,1.5,4320978.61\n8,0.5,2.5,4320979.125\n",
}


@pytest.mark.parametrize("variant", SAME_AS_CLEAN)
def test_variants_give_the_clean_cloud(read_content, variant):
    cloud = read_content("plant.CSV", SAME_AS_CLEAN[variant])
    assert cloud.xyz.tolist() == XYZ
    assert {name: values.tolist() for name, values in cloud.attributes.items()} == {"organ": [7, 8]}


@pytest.mark.parametrize("title", ["", "2\n", "Maize point cloud\n", "X Y Z of plot 7\n", "# x y z\n"])
@pytest.mark.parametrize(("delimiter", "mark"), [(" ", "."), (",", "."), (";", ","), ("\t", ","), (" ", ",")])
def test_rows_without_a_header(read_content, title, delimiter, mark):
    rows = "".join(delimiter.join(str(v).replace(".", mark) for v in row) + "\n" for row in XYZ)
    assert read_content("plant.xyz", title + rows).xyz.tolist() == XYZ


@pytest.mark.parametrize(
    ("name", "rest", "expected"),
    [
        ("a.txt", "10 200 30", {"red": 10, "green": 200, "blue": 30}),
        ("a.txt", "0.2 0.2 1.0", {"red": 51, "green": 51, "blue": 255}),
        ("a.txt", "0.6 0.0 0.8", {"nx": 0.6, "ny": 0, "nz": 0.8}),
        ("a.txt", "10 20 30 0.0 0.0 -1.0", {"red": 10, "green": 20, "blue": 30, "nx": 0, "ny": 0, "nz": -1}),
        ("a.txt", "10 20 30 4", {"column_4": 10, "column_5": 20, "column_6": 30, "column_7": 4}),
        ("a.pts", "10 20 30 4", {"intensity": 10, "red": 20, "green": 30, "blue": 4}),
        ("a.pts", "-900", {"intensity": -900}),
    ],
)
def test_unnamed_columns_are_named_only_when_one_reading_fits(read_content, name, rest, expected):
    cloud = read_content(name, f"1.5 2.5 3.5 {rest}\n")
    assert {name: values[0] for name, values in cloud.attributes.items()} == expected


def test_pts_holds_several_scans(read_content):
    assert len(read_content("a.pts", "1\n1 2 3 4\n2\n5 6 7 8\n9 10 11 12\n")) == 3


def test_the_header_can_give_the_unit(read_content):
    cloud = read_content("a.csv", "X (mm),Y (mm),Z (mm)\n1,2,3\n")
    assert (cloud.unit, cloud.xyz.tolist()) == ("mm", [[1, 2, 3]])


def test_rows_without_a_finite_position_are_counted(read_content):
    cloud = read_content("a.csv", "x,y,z,t\nnan,1,2,0\n1,,2,1\n1,2,inf,2\n4,5,6,\n7,8,9,4\n")
    assert (cloud.dropped, cloud.xyz.tolist()) == (3, [[4, 5, 6], [7, 8, 9]])
    assert_array_equal(cloud.attributes["t"], [np.nan, 4])


def test_a_row_that_starts_like_a_comment_is_not_lost(read_content):
    assert read_content("a.csv", "x,y,z\n#DIV/0!,2,3\n#1,2,3\n4,5,6\n").dropped == 1
    assert len(read_content("a.csv", "plot,x,y,z\n#1,1,2,3\n#2,4,5,6\n")) == 2


def test_text_columns_and_every_digit(read_content):
    cloud = read_content("a.csv", f"x,y,z,id,kind\n0.30000000000000004,2,3,{2**62 + 1},leaf \n4,5,6,7,\n")
    assert (cloud.xyz[0, 0], cloud.attributes["id"][0]) == (0.1 + 0.2, 2**62 + 1)
    assert cloud.attributes["kind"].tolist() == ["leaf", ""]


def test_a_column_may_turn_fractional_late(read_content):
    cloud = read_content("a.csv", "x,y,z,t\n" + "1,2,3,0\n" * BLOCK_LINES + "1,2,3,0.5\n")
    assert cloud.attributes["t"].sum() == 0.5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "3.5,43209", "line 4 has 2 values where 4"),
        ("5\n" + ROWS, "promises 5 points but holds 2"),
        ("9000000000\n" + ROWS, "promises 9,000,000,000"),
        ("x,y,z\n1,5,2,5,3,5\n", "Decimal commas need another separator"),
        ("x;y;z\n1.234,5;2;3\n4;5;6\n", "line 2 has '1.234,5'"),
        ("1.234,5;2;3\n4;5;6\n", "line 1 has '1.234,5'"),
        ("x;y;z\n1,234;2.5;3\n", "mixes decimal points and commas"),
        ("x,y,z\noops,2,3\n4,5,6\n", "line 2 has 'oops'"),
        ("x,y,z\n", "holds no points"),
        ("\n\n", "holds no points"),
        ("x,y,z\nnan,nan,nan\n", "no point with finite"),
        ("x,y,z,x\n1,2,3,4\n", "two columns called 'x'"),
        ("x_m,y_m,z_cm\n1,2,3\n", "differ in unit"),
        ("plant,x,y,height_m\n1,0.5,0.7,1.9\n", "not a point cloud"),
        ("plant,height_m,leaf_count\nB73,1.9,12\n", "not a point cloud"),
        ("height_m leaf_count area_m2\n1.9 12 0.4\n", "not a point cloud"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_mistakes_are_named(read_content, text, cause):
    with pytest.raises(InputError, match=rf"plant\.csv: .*{cause}"):
        read_content("plant.csv", text)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    names = np.array(["=SUM(A1)", "+1+2", "-2+3", "@cmd", "007", "a;=1"])
    write(Cloud(np.full((6, 3), -1.0), {"=name": names}), tmp_path / "a.csv")
    header, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert header == ["x", "y", "z", "'=name"]
    assert [row[3] for row in rows] == ["'=SUM(A1)", "'+1+2", "'-2+3", "'@cmd", "'007", "a;=1"]
    assert rows[0][0] == "-1.0"


def test_xyz_output_loads_in_numpy(tmp_path):
    write(Cloud(XYZ, {"organ": [7, 8]}), tmp_path / "a.xyz")
    assert_array_equal(np.loadtxt(tmp_path / "a.xyz"), np.column_stack([XYZ, [7, 8]]))
