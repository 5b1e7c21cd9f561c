"""Full disks, kills and oversized files lose nothing, and end with a message."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
import rasterio
import torch

import plant3d
from plant3d import InputError, cli
from plant3d.io import staged_results
from plant3d.io.clouds.formats import MODULES
from plant3d.io.tables.files import MOST_BYTES
from plant3d.io.tables.reading import read_table
from plant3d.predictors.checkpoints import WEIGHTS, save_checkpoint

resource = pytest.importorskip("resource")


@contextmanager
def full_disk():
    """Writes fail beyond a file's first 8 kB."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("suffix", [*MODULES, ".ckpt"])
def test_a_full_disk_leaves_the_earlier_file(tmp_path, suffix):
    (path := tmp_path / f"earlier{suffix}").write_text("kept")
    xyz, before = np.random.default_rng(0).random((20_000, 3)), contents(tmp_path)
    with pytest.raises(OSError, match=r"earlier.*disk has room"), full_disk():
        if suffix == ".ckpt":
            save_checkpoint({"weights": torch.tensor(xyz)}, path, overwrite=True)
        else:
            plant3d.write(plant3d.Cloud(xyz), path, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("verb", ["complete", "traits", "orchard", "detect"])
def test_a_full_disk_leaves_the_earlier_results(verb, tmp_path, corn_folder, orchard_survey, capsys):
    inputs = {
        "orchard": [orchard_survey / "sim_cloud.laz"],
        "detect": ["crowns", orchard_survey / "sim_ortho.tif"],
    }
    command = [verb, *map(str, inputs.get(verb, [corn_folder / "val" / "complete"])), f"--out={tmp_path}"]
    assert cli.main(command) == 0
    before = contents(tmp_path)
    with full_disk():
        assert cli.main([*command, "--overwrite"]) == 2
    message = capsys.readouterr().err.splitlines()[-1]
    assert str(tmp_path) in message and "disk has room" in message and "unfinished" not in message
    assert contents(tmp_path) == before


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_pipeline_that_is_stopped_while_writing_leaves_the_earlier_results(stop, tmp_path, corn_folder):
    with staged_results(tmp_path, []) as folder:
        (folder / "plants.csv").write_text("earlier")
    command = ["traits", str(corn_folder / "train" / "complete"), f"--out={tmp_path}", "--overwrite"]
    process = subprocess.Popen(
        [sys.executable, "-m", "plant3d", *command],
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    while process.poll() is None and not any(tmp_path.glob(".unfinished-*/*.laz")):
        time.sleep(0.005)
    process.send_signal(stop)
    assert process.wait() != 0
    left = [name for name in os.listdir(tmp_path) if name not in ("plants.csv", ".plant3d")]  # noqa: PTH208
    assert (tmp_path / "plants.csv").read_text() == "earlier"
    assert {name[:11] for name in left} == ({".unfinished"} if stop == signal.SIGKILL else set())


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
def test_a_giant_image_is_no_photo_of_a_plant(tmp_path, capsys):
    size = {"width": 60_000, "height": 60_000, "count": 3, "dtype": "uint8"}
    rasterio.open(tmp_path / "giant.tif", "w", tiled=True, sparse_ok=True, **size).close()
    assert cli.main(["detect", "leaves", str(tmp_path / "giant.tif"), f"--out={tmp_path}/out"]) == 2
    assert "giant.tif: The photo has over" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_oversized_clouds_and_tables_are_refused(tmp_path, maize):
    plant3d.write(maize(points=500), tmp_path / "plant.ply")
    assert len(plant3d.read(tmp_path / "plant.ply", most_points=500)) == 500
    with pytest.raises(InputError, match=r"plant\.ply: has over 499 points"):
        plant3d.read(tmp_path / "plant.ply", most_points=499)
    (table := tmp_path / "log.csv").write_text("lai\n" + "1" * 200_000)
    with pytest.raises(InputError, match="not a table"):
        read_table(table, "lai")
    os.truncate(table, MOST_BYTES + 1)
    with pytest.raises(InputError, match="over 200 MB"):
        read_table(table, "lai")


def test_a_checkpoint_with_unknown_settings_is_named(tmp_path):
    checkpoint = torch.load(WEIGHTS / "citrus_detection.ckpt")
    checkpoint["predictor"]["network_settings"]["colour"] = "green"
    torch.save(checkpoint, tmp_path / "edited.ckpt")
    with pytest.raises(InputError, match=r"edited\.ckpt do not fit"):
        plant3d.load_model(tmp_path / "edited.ckpt", "citrus_detection")
