import numpy as np
import pandas as pd
import pytest
import torch

import plant3d
from plant3d.datamodules import CitrusDataModule, CornDataModule, DetectionDataModule, WheatDataModule
from plant3d.fit import main
from plant3d.ops import chamfer_distance
from plant3d.pipelines import evaluate


@pytest.mark.parametrize(
    ("kind", "folder", "settings", "key", "shape"),
    [
        (CornDataModule, "corn_folder", {"input_points": 100}, None, (100, 3)),
        (CornDataModule, "corn_folder", {"organs": True}, None, (2048, 3)),
        (CitrusDataModule, "tree_folder", {"inputs": ("points",), "input_points": 70}, "points", (70, 6)),
        (DetectionDataModule, "leaf_folder", {"objects": "leaves", "image_size": 96}, None, (3, 96, 96)),
        (WheatDataModule, "wheat_folder", {"image_size": 32}, "image", (3, 32, 32)),
    ],
)
def test_a_datamodule_needs_no_trainer_and_no_model(kind, folder, settings, key, shape, request):
    data = kind(request.getfixturevalue(folder), batch_size=2, **settings)
    data.setup("fit")
    inputs, _ = next(iter(data.train_dataloader()))
    assert (inputs[key] if key else inputs).shape == (2, *shape)
    assert next(iter(data.val_dataloader())).number == 0


@pytest.fixture
def benchmark(tmp_path):
    """Flat boxes in the PCN layout, which are no plants."""
    rng = np.random.default_rng(0)
    for split, scans in (("train", 3), ("val", 1), ("test", 1)):
        for category in ("02691156", "04379243"):
            xyz = (rng.random((600, 3)) - 0.5) * [0.8, 0.1, 0.02]
            plant3d.write(
                plant3d.Cloud(xyz), tmp_path / "pcn" / split / "complete" / category / f"{split}.pcd"
            )
            for scan in range(scans):
                path = tmp_path / "pcn" / split / "partial" / category / split / f"0{scan}.pcd"
                plant3d.write(plant3d.Cloud(np.vstack([xyz[xyz[:, 0] > 0.3][:40], np.zeros((9, 3))])), path)
    return tmp_path / "pcn"


def test_the_pcn_layout_is_read_as_it_is_and_scored_in_its_own_units(benchmark, tmp_path):
    (data := CornDataModule(benchmark, batch_size=4, target_points=600)).setup("fit")
    partial, complete = next(iter(data.train_dataloader()))
    assert partial[..., 0].abs().min() > 0.3 and complete.abs().amax(dim=(0, 1)) == pytest.approx(
        [0.4, 0.05, 0.01], rel=0.02
    )
    flags = [
        "--task=corn_completion",
        "--preset=small",
        "--model.network=pcn",
        "--model.width=4",
        "--trainer.max_steps=1",
    ]
    assert main([*flags, f"--data.root={benchmark}", f"--out={tmp_path}/run"]) == 0
    scores = pd.read_csv(tmp_path / "run" / "test_scans.csv")
    scan = data.scored("test")[0]
    raw = plant3d.load_model(tmp_path / "run" / "best.ckpt")(scan.partial).raw
    expected = 1e3 * chamfer_distance(
        *(torch.tensor(xyz)[None] for xyz in (raw, scan.complete)), squared=False
    )
    assert scores["raw_cd_l1"][0] == pytest.approx(float(expected), rel=1e-3) and len(scores) == 2
    assert "source/04379243" in evaluate(tmp_path / "run" / "best.ckpt", benchmark).index
