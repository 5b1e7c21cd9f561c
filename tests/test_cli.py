import json
import subprocess
import sys

import pytest

from plant3d.cli import main


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "plant3d", "--help"], capture_output=True, text=True
    )
    assert "complete" in done.stdout and "numpy" not in done.stderr and "torch" not in done.stderr


def test_info_prints_text_and_json(corn_folder, capsys):
    path = str(corn_folder / "test" / "complete" / "sim_0000.laz")
    assert main(["info", path, "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["points"], facts["crs"], facts["attributes"]) == (
        16384,
        None,
        ["organ", "part", "simulated"],
    )
    assert main(["info", path]) == 0
    assert "points     16384" in capsys.readouterr().out


def test_evaluate_shows_scores_beside_the_inputs(corn_folder, capsys):
    assert main(["evaluate", "bundled", "--data", str(corn_folder), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)["all"]
    assert (scores["scans"], scores["data"]) == (3, "simulated") and scores["cd"] < scores["input_cd"] / 2
    assert main(["evaluate", "bundled", "--data", str(corn_folder / "test")]) == 0
    assert f"{scores['input_cd']:.3f}" in capsys.readouterr().out


def test_simulate_replaces_only_its_own_output(tmp_path, capsys):
    command = ["simulate", "corn", "--plants", "3", "--out", str(tmp_path / "set")]
    assert [main(command), main(command), main([*command, "--overwrite"])] == [0, 2, 0]
    (tmp_path / "set" / "train" / "mine.laz").write_text("a user's own")
    assert main([*command, "--overwrite"]) == 2 and "mine.laz" in capsys.readouterr().err
    assert (tmp_path / "set" / "train" / "mine.laz").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["info", "absent.laz"], "absent.laz"),
        (["complete", "absent", "--out", "out"], "absent"),
        (["complete", __file__, "--out", "out", "--device", "gpu"], "--device cpu"),
        (["evaluate", "absent.ckpt", "--data", "."], "absent.ckpt"),
    ],
)
def test_a_mistake_gives_one_line_and_status_2(arguments, cause, capsys):
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
