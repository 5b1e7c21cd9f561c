import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer

import plant3d
from plant3d.datamodules import CornDataModule
from plant3d.tasks import CornCompletion

TINY = {"width": 32, "depth": 1, "tokens": 16, "input_points": 128, "target_points": 256}


def own_trainer(folder, epochs):
    return Trainer(
        max_epochs=epochs, default_root_dir=folder, logger=False, limit_val_batches=0, accelerator="cpu"
    )


@pytest.mark.parametrize(("network", "parameters"), [("grnet", 76_707_626), ("msgrnet_oa", 61_073_674)])
def test_names_build_the_published_networks(network, parameters):
    with torch.device("meta"):
        assert sum(p.numel() for p in CornCompletion(network).parameters()) == parameters


@pytest.mark.parametrize(
    ("network", "setting"),
    [("pcn", "grid_scale"), ("grnet", "attention_modules"), ("grnet_oa", "fusion_kernel")],
)
def test_a_setting_that_would_be_ignored_is_an_error(network, setting):
    with pytest.raises(plant3d.InputError, match=f"ignore --model.{setting}"):
        CornCompletion(network, **{setting: 1})


@pytest.mark.filterwarnings("ignore")
def test_a_users_own_trainer_follows_the_papers_schedule_and_writes_a_usable_checkpoint(
    corn_folder, tmp_path
):
    model = CornCompletion("leaf_completer", lr=np.float64(1e-4), **TINY)
    trainer = own_trainer(tmp_path, epochs=51)
    trainer.fit(model, CornDataModule(corn_folder, batch_size=1, samples_per_epoch=1))
    assert trainer.optimizers[0].param_groups[0]["lr"] == pytest.approx(0.5e-4)
    loaded = plant3d.load_model(trainer.checkpoint_callback.best_model_path)
    assert all(torch.equal(a, b) for a, b in zip(loaded.parameters(), model.parameters(), strict=True))


@pytest.mark.filterwarnings("ignore")
def test_model_and_data_must_agree_on_the_protocol(corn_folder, tmp_path):
    with pytest.raises(plant3d.InputError, match="protocol"):
        own_trainer(tmp_path, 1).fit(
            CornCompletion("leaf_completer", **TINY), CornDataModule(corn_folder, protocol="paper")
        )
