"""Every task is ordinary Lightning: any module, plain loaders, subclasses, torch.compile and predict."""

import sys

import pytest
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.loggers import CSVLogger
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import plant3d
from plant3d.datamodules import CitrusDataModule, CornDataModule, DetectionDataModule, WheatDataModule
from plant3d.tasks import (
    CitrusDetection,
    CitrusLAI,
    CornCompletion,
    CornOrgans,
    WheatDetection,
    WheatReconstruction,
)

pytestmark = pytest.mark.filterwarnings("ignore")


class PointWise(nn.Module):
    def __init__(self, outputs=3):
        super().__init__()
        self.layer = nn.Linear(3, outputs)

    def forward(self, points):
        return self.layer(points)


class Regressor(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(6, 1)

    def forward(self, points):
        return self.layer(points.mean(dim=1))


class Backbone(nn.Module):
    def __init__(self):
        super().__init__()
        self.levels = nn.ModuleList(nn.Conv2d(3, 4, stride, stride) for stride in (8, 16, 32))

    def forward(self, images):
        return [level(images) for level in self.levels]


class ImageToPoints(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Conv2d(3, 3, 4, 4)

    def forward(self, images):
        return self.layer(images).flatten(2).mT


def boxed_images():
    boxes = torch.tensor([[0, 10, 10, 40, 40], [-1, 0, 0, 0, 0]])
    return torch.randint(256, (4, 3, 64, 64), dtype=torch.uint8), boxes.expand(4, 2, 5)


def clouds():
    return torch.rand(4, 64, 3), torch.rand(4, 96, 3)


CASES = {  # a task, a network for it, plain tensors, and its DataModule with that data's fixture
    "completion": (CornCompletion, PointWise, clouds, CornDataModule, "corn_folder"),
    "organs": (
        CornOrgans,
        lambda: PointWise(24),
        lambda: (torch.rand(4, 64, 3), torch.randint(-1, 4, (4, 64))),
        CornDataModule,
        "corn_folder",
    ),
    "lai": (
        CitrusLAI,
        Regressor,
        lambda: (torch.rand(4, 64, 6), torch.rand(4)),
        CitrusDataModule,
        "tree_folder",
    ),
    "crowns": (CitrusDetection, Backbone, boxed_images, DetectionDataModule, "crown_folder"),
    "leaves": (WheatDetection, Backbone, boxed_images, DetectionDataModule, "leaf_folder"),
    "wheat": (
        WheatReconstruction,
        ImageToPoints,
        lambda: (torch.rand(4, 3, 32, 32), torch.rand(4, 1024, 3)),
        WheatDataModule,
        "wheat_folder",
    ),
}


def trainer_in(folder, **settings):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    return Trainer(**{"max_epochs": 1, "default_root_dir": folder, "accelerator": "cpu"} | quiet | settings)


def loader(tensors):
    return DataLoader(TensorDataset(*tensors), batch_size=2)


def weights(module):
    return torch.cat([parameter.detach().flatten() for parameter in module.parameters()])


@pytest.mark.parametrize("case", CASES)
def test_any_module_trains_on_plain_loaders_and_comes_back_from_its_checkpoint(case, tmp_path):
    task, network, tensors = CASES[case][:3]
    model, trainer, batches = task(network()), trainer_in(tmp_path), loader(tensors())
    before = weights(model.network)
    trainer.fit(model, batches, batches)
    assert not torch.equal(before, weights(model.network))
    assert (
        trainer.callback_metrics[model.monitor].isfinite() and trainer.callback_metrics["val/loss"].isfinite()
    )
    assert "test/loss" in trainer.test(model, batches, verbose=False)[0]
    assert [len(batch) for batch in trainer.predict(model, batches)] == [2, 2]
    path = trainer.checkpoint_callback.best_model_path
    for loaded in (
        task.load_from_checkpoint(path, network=network()),
        plant3d.load_model(path, task.task, network=network()),
    ):
        assert torch.equal(weights(loaded), weights(model))


@pytest.mark.parametrize("case", CASES)
def test_any_module_trains_and_predicts_with_the_tasks_datamodule(case, tmp_path, request):
    task, network, _, data, folder = CASES[case]
    data = data(request.getfixturevalue(folder), batch_size=2, samples_per_epoch=2)
    model = task(
        network(), **{"image_size": 64} if issubclass(task, (CitrusDetection, WheatDetection)) else {}
    )
    trainer = trainer_in(tmp_path, num_sanity_val_steps=0, limit_val_batches=2, limit_predict_batches=1)
    trainer.fit(model, data)
    assert trainer.callback_metrics[model.monitor].isfinite()
    assert trainer.predict(model, data)[0] is not None


@pytest.mark.parametrize(
    ("case", "settings"),
    [
        (
            "completion",
            {"network": "grnet", "width": 2, "grid_scale": 32, "coarse_points": 16, "target_points": 32},
        ),
        ("organs", {"pretrained": False, "width": 32, "depth": 1, "tokens": 16, "input_points": 64}),
        ("lai", {"network": "pcnet", "width": 4, "input_points": 64}),
        ("leaves", {"network": "cascade", "width": 2, "image_size": 64}),
        ("wheat", {"width": 2, "image_size": 32, "image_encoder": "small"}),
    ],
)
def test_our_networks_train_on_plain_loaders_too(case, settings, tmp_path):
    model, trainer, batches = CASES[case][0](**settings), trainer_in(tmp_path), loader(CASES[case][2]())
    trainer.fit(model, batches, batches)
    assert trainer.callback_metrics[model.monitor].isfinite()


def test_a_networks_own_loss_outranks_the_papers_and_a_wrong_shape_is_named():
    class Own(PointWise):
        def loss(self, predicted, complete):
            return predicted.sum() * 0 + 7

    partial, complete = clouds()
    assert CornCompletion(Own()).losses(partial, complete)["loss"] == 7
    assert set(CornCompletion(PointWise()).losses(partial, complete)) == {"loss", "dense_cd", "gridding"}
    with pytest.raises(plant3d.InputError, match=r"shape \(4, points, 3\), not \(4, 64, 2\)"):
        CornCompletion(PointWise(2))(partial)


def test_a_checkpoint_imports_nothing_by_itself(tmp_path, monkeypatch, tiny_checkpoint):
    (tmp_path / "named_by_a_file.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    checkpoint = torch.load(tiny_checkpoint)
    checkpoint["hyper_parameters"]["network"] = "named_by_a_file.Net"
    torch.save(checkpoint, path := tmp_path / "a.ckpt")
    assert CornCompletion.load_from_checkpoint(path).hparams["network"] == "msgrnet_oa"
    checkpoint["predictor"]["network"] = "named_by_a_file.Net"
    torch.save(checkpoint, path)
    for load in (plant3d.load_model, CornCompletion.load_from_checkpoint):
        with pytest.raises(plant3d.InputError, match="name it again"):
            load(path)
    assert "named_by_a_file" not in sys.modules


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_a_layer_that_a_subclass_adds_is_trained_and_stored(optimizer, tmp_path):
    class Extended(CornCompletion):
        def __init__(self, scale=2.0):
            super().__init__(
                "grnet", width=2, grid_scale=32, coarse_points=16, target_points=32, optimizer=optimizer
            )
            self.save_hyperparameters()
            self.extra = nn.Linear(3, 3)

        def losses(self, partial, complete):
            return super().losses(partial, self.extra(complete))

    model, trainer = Extended(3.0), trainer_in(tmp_path)
    before = weights(model.extra)
    trainer.fit(model, loader(clouds()))
    loaded = Extended.load_from_checkpoint(path := trainer.checkpoint_callback.best_model_path)
    assert not torch.equal(before, weights(model.extra)) and torch.equal(weights(loaded), weights(model))
    assert loaded.hparams["scale"] == 3 and torch.equal(
        weights(plant3d.load_model(path)), weights(model.predictor)
    )


@pytest.mark.parametrize("what", ["module", "network", "task"])
def test_compiling_leaves_checkpoints_as_they_were(what, tmp_path):
    def built():
        model = CornCompletion(
            torch.compile(PointWise(), backend="eager") if what == "module" else PointWise()
        )
        if what == "network":
            model.network = torch.compile(model.network, backend="eager")
        return torch.compile(model, backend="eager") if what == "task" else model

    trainer, batches = trainer_in(tmp_path), loader(clouds())
    trainer.fit(model := built(), batches, batches)
    path = trainer.checkpoint_callback.best_model_path
    assert torch.equal(weights(plant3d.load_model(path, network=PointWise)), weights(model))
    (resumed := trainer_in(tmp_path, max_epochs=2)).fit(built(), batches, ckpt_path=path)
    assert resumed.global_step == 4


def test_any_logger_gets_the_hyperparameters(tmp_path):
    trainer_in(tmp_path, logger=CSVLogger(tmp_path)).fit(
        CornCompletion(PointWise(), lr=0.125), loader(clouds())
    )
    assert "lr: 0.125" in next(tmp_path.rglob("hparams.yaml")).read_text()
