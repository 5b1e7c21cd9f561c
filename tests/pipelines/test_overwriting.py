"""Every command replaces its own results, with or without the record that the first release did not keep."""

import shutil

import pytest

import plant3d
from plant3d.cli import main
from plant3d.io.outputs import files_under
from plant3d.io.provenance import written_in


@pytest.fixture
def commands(corn_folder, orchard_survey, leaf_folder, field, tmp_path):
    """For each verb, its arguments, and the flags of a first run that writes more."""
    plant3d.write(field[1].select(field[1].xyz[:, 1] < 0.45), tmp_path / "field.laz")
    photo = next(leaf_folder.glob("train/*.jpg"))
    scan, *others = sorted(corn_folder.glob("val/partial/*"))
    return {
        "complete": ([scan], ["--pictures"]),
        "traits": ([scan], others),
        "corn": ([tmp_path / "field.laz", "--no-complete"], ["--export-plants"]),
        "orchard": (
            [orchard_survey / "sim_cloud.laz"],
            ["--export-trees", "--field-lai", orchard_survey / "sim_field_lai.csv"],
        ),
        "detect": (["leaves", photo], ["--crops"]),
        "wheat": ([photo], list(leaf_folder.glob("val/*.jpg"))),
        "generate": (["seedling"], []),
        "simulate": (["corn", "--plants=3"], ["--plants=4"]),
    }


@pytest.mark.parametrize(
    "verb", ["complete", "traits", "corn", "orchard", "detect", "wheat", "generate", "simulate"]
)
def test_unrecorded_results_are_replaced_whole_and_a_users_files_stay(verb, commands, tmp_path):
    (arguments, more), out = commands[verb], tmp_path / "out"
    assert main([verb, *map(str, arguments + more), f"--out={out}"]) == 0
    shutil.rmtree(out / ".plant3d")
    for pattern in (
        "*.gpkg",
        "*.tif",
        "trees.laz",
        "gaps.csv",
        "masks/*",
    ):  # the first release wrote none of these
        for path in out.glob(pattern):
            path.unlink()
    folders = () if verb == "simulate" else ("clouds", "plants", "trees", "crops", ".")
    mine = {out / folder / "mine.laz" for folder in folders}
    for path in mine:
        plant3d.write(plant3d.Cloud([[0, 0, 1]]), path)
    assert main([verb, *map(str, arguments), f"--out={out}", "--overwrite"]) == 0
    (written,) = written_in(out)
    assert set(files_under(out)) == mine | {out / name for name in written.files}
