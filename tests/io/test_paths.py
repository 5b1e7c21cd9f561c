import pytest

from plant3d import InputError
from plant3d.io import atomic_path, find_clouds


def test_find_clouds(tmp_path):
    (tmp_path / "deeper.laz").mkdir()
    for name in ("b.PLY", "a.laz", "._a.laz", ".hidden.laz", "notes.md", "deeper.laz/c.laz"):
        (tmp_path / name).touch()
    found = find_clouds([tmp_path / "notes.md", tmp_path])
    assert [path.name for path in found] == ["notes.md", "a.laz", "b.PLY", "c.laz"]


def test_find_clouds_explains_finding_nothing(tmp_path):
    with pytest.raises(InputError, match="no point clouds"):
        find_clouds([tmp_path])
    with pytest.raises(InputError, match="absent: no such file"):
        find_clouds([tmp_path / "absent"])


def test_an_output_appears_at_the_end_with_ordinary_permissions(tmp_path):
    path, ordinary = tmp_path / "new" / "a.csv", tmp_path / "ordinary"
    ordinary.touch()
    with atomic_path(path) as temporary:
        temporary.write_text("whole")
        assert temporary.suffix == ".csv" and not path.exists()
    assert list(path.parent.iterdir()) == [path]
    assert (path.read_text(), path.stat().st_mode) == ("whole", ordinary.stat().st_mode)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path, overwrite=True) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_file_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "a.csv"
    with pytest.raises(InputError, match="--overwrite"), atomic_path(path):
        path.write_text("written meanwhile")
    with pytest.raises(InputError, match="--overwrite"), atomic_path(path):
        pytest.fail("the work should not start")
    assert path.read_text() == "written meanwhile"
    with atomic_path(path, overwrite=True) as temporary:
        temporary.write_text("new")
    assert path.read_text() == "new"


def test_a_place_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"), atomic_path(tmp_path / "file" / "a.csv"):
        pytest.fail("the work should not start")
