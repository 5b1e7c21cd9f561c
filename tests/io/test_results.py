import json
import shutil
from pathlib import Path

import pytest

from plant3d import InputError
from plant3d.io import find_clouds, staged_results
from plant3d.io.outputs import files_under


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files_under(folder)}


def run(out, files, overwrite=True, inputs=()):
    with staged_results(out, list(files)[:1], overwrite, inputs) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)


FIRST = {"a.csv": "1", "calibration.ckpt": "1", "clouds/one.laz": "1", "z.csv": "1"}
SECOND = {"a.csv": "2", "clouds/two.laz": "2", "z.csv": "2"}


def test_an_earlier_run_goes_whole_and_everything_else_stays(tmp_path):
    run(tmp_path, FIRST)
    run(tmp_path, {"boxes.csv": "another command's"})
    (tmp_path / "clouds" / "mine.laz").write_text("mine")
    with pytest.raises(InputError, match="pass --overwrite"):
        run(tmp_path, SECOND, overwrite=False)
    run(tmp_path, SECOND)
    assert contents(tmp_path) == SECOND | {"clouds/mine.laz": "mine", "boxes.csv": "another command's"}


def test_results_can_be_replaced_after_their_folder_was_copied(tmp_path):
    run(tmp_path / "one", FIRST)
    run(shutil.copytree(tmp_path / "one", tmp_path / "two", copy_function=shutil.copy), SECOND)
    assert (contents(tmp_path / "one"), contents(tmp_path / "two")) == (FIRST, SECOND)


@pytest.mark.parametrize("name", ["a.csv", "clouds/two.laz"])
def test_a_users_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="did not write it"):
        run(tmp_path, SECOND)
    assert contents(tmp_path) == {name: "mine"}


def test_a_result_that_the_user_corrected_is_theirs(tmp_path):
    run(tmp_path, FIRST)
    (tmp_path / "clouds" / "one.laz").write_text("corrected")
    run(tmp_path, SECOND)
    (tmp_path / "z.csv").write_text("annotated")
    with pytest.raises(InputError, match=r"z\.csv was changed"):
        run(tmp_path, {"z.csv": "3"})
    assert contents(tmp_path) == SECOND | {"clouds/one.laz": "corrected", "z.csv": "annotated"}


def test_inputs_are_neither_replaced_nor_cleared(tmp_path):
    run(out := tmp_path / "out", FIRST)
    (link := tmp_path / "ids.csv").symlink_to(out / "z.csv")
    with pytest.raises(InputError, match="replace the input"):
        run(out, SECOND, inputs=[link])
    run(out, SECOND, inputs=[out / "calibration.ckpt"])
    assert contents(out) == SECOND | {"calibration.ckpt": "1"}
    run(out, SECOND)
    assert contents(out) == SECOND


@pytest.mark.parametrize("locked", ["a.csv", "z.csv", "two.laz"])
@pytest.mark.parametrize("error", [PermissionError, KeyboardInterrupt])
def test_one_locked_file_or_an_interruption_leaves_all_earlier_results(tmp_path, monkeypatch, locked, error):
    run(tmp_path, FIRST)
    before, replace = sorted(tmp_path.rglob("*")), Path.replace

    def guarded(source, target):
        if source.name == locked:
            raise error
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", guarded)
    with pytest.raises(InputError if error is PermissionError else error):
        run(tmp_path, SECOND)
    assert (contents(tmp_path), sorted(tmp_path.rglob("*"))) == (FIRST, before)


def test_the_second_of_two_runs_is_refused(tmp_path):
    with staged_results(tmp_path, ["a.csv"]) as folder:
        with pytest.raises(InputError, match="Another run"):
            run(tmp_path, SECOND)
        (folder / "a.csv").write_text("first")
    assert contents(tmp_path) == {"a.csv": "first"}


def test_a_record_cannot_point_out_of_its_folder(tmp_path):
    run(tmp_path, {"kept.csv": "1"})
    run(out := tmp_path / "out", FIRST)
    (record,) = out.glob(".plant3d/*")
    files = json.loads(record.read_text())["files"]
    record.write_text(json.dumps({"files": files | {"../kept.csv": files["a.csv"]}}))
    run(out, SECOND)
    assert (tmp_path / "kept.csv").exists()


def test_results_are_input_only_where_there_is_nothing_else(tmp_path):
    run(tmp_path / "done", {"a.laz": "1"})
    run(tmp_path, {"plants.laz": "1"})
    (tmp_path / "june").mkdir()
    (tmp_path / "june" / "a.laz").touch()
    assert find_clouds(tmp_path) == [tmp_path / "june" / "a.laz"]
    assert find_clouds(tmp_path / "done") == [tmp_path / "done" / "a.laz"]
