import pytest
import torch
import yaml

import plant3d
from plant3d.models.registry import REGISTRIES
from plant3d.training.distribution import with_launcher
from plant3d.training.runs import build_module
from plant3d.training.settings import parse_run
from plant3d.training.task_plans import TASKS

TASK = ["--task", "corn_completion"]


@pytest.mark.parametrize(("cuda", "preset"), [(False, "small"), (True, "paper")])
def test_the_default_preset_follows_the_hardware(monkeypatch, cuda, preset):
    monkeypatch.setattr("plant3d.models.registry.cuda_usable", lambda: cuda)
    run = parse_run(TASK)
    assert (run.config["preset"], run.config["model"]["network"]) == (preset, "msgrnet_oa")
    assert run.out.parts[:2] == ("runs", "corn_completion")


@pytest.mark.parametrize(("cuda", "batch"), [(True, 32), (False, 2)])
def test_the_paper_preset_is_the_papers_schedule(monkeypatch, cuda, batch):
    monkeypatch.setattr("plant3d.models.registry.cuda_usable", lambda: cuda)
    config = parse_run([*TASK, "--preset", "paper"]).config
    assert (config["model"]["lr"], config["model"]["lr_schedule"]) == (1e-4, "halve")
    assert (config["data"]["batch_size"], config["trainer"]["max_epochs"]) == (batch, 300)


@pytest.mark.parametrize("preset", ["paper", "small"])
@pytest.mark.parametrize(
    ("task", "network"), [(task, name) for task in TASKS for name in REGISTRIES[task].names]
)
def test_python_gets_the_presets_that_the_command_line_gets(task, network, preset):
    config, plan = (
        parse_run(["--task", task, "--preset", preset, "--model.network", network]).config,
        TASKS[task],
    )
    with torch.device("meta"):
        model = plan.module.from_preset(preset, network)
        assert model.hparams == build_module(config).hparams and model.hparams["network"] == network
    assert plan.data.from_preset(preset, network, task).batch_size == config["data"]["batch_size"]
    assert plan.module.trainer_settings(preset, network).items() <= config["trainer"].items()


def test_a_released_network_does_not_take_on_later_training_aids(tiny_checkpoint):
    config = parse_run([*TASK, "--preset=small", f"--init-from={tiny_checkpoint}"]).config
    assert build_module(config, tiny_checkpoint).hparams["occupancy_threshold"] == 0


def test_flags_outrank_the_config_which_outranks_the_preset(tmp_path):
    (tmp_path / "mine.yaml").write_text("preset: small\nmodel: {lr: 3e-4, width: 6}\ndata.batch_size: 3\n")
    config = parse_run(["--model.width", "4", *TASK, "--config", str(tmp_path / "mine.yaml")]).config
    assert (config["model"]["width"], config["model"]["lr"], config["data"]["batch_size"]) == (4, 3e-4, 3)
    assert config["model"]["grid_extent"] == 0.64


def test_a_sweep_agents_arguments_and_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep")
    monkeypatch.setenv("WANDB_RUN_ID", "abc")
    run = parse_run(
        [*TASK, "--model.lr=1e-05", "--data.root=None", "--data.augment=False", f"--out={tmp_path}"]
    )
    assert (run.config["model"]["lr"], run.config["data"]["root"], run.config["data"]["augment"]) == (
        1e-5,
        None,
        False,
    )
    assert run.out == tmp_path / "abc"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--task"),
        ([*TASK, "--model.network", "unet"], "leaf_completer"),
        ([*TASK, "--model.widht", "3"], "widht"),
        ([*TASK, "--data.batch_size", "many"], "batch_size"),
        ([*TASK, "--config", "absent.yaml"], "absent.yaml"),
        ([*TASK, "--resume"], "no run"),
    ],
)
def test_mistakes_name_their_cause(arguments, cause, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(plant3d.InputError, match=cause):
        parse_run(arguments)


def test_a_laptops_settings_leave_a_gpu_machine_its_gpu(monkeypatch, tmp_path):
    monkeypatch.setattr("plant3d.training.distribution.cuda_usable", lambda: False)
    config = parse_run(TASK).config
    released = {key: value for key, value in config.items() if key != "format"}
    released["trainer"] = config["trainer"] | {"accelerator": "cpu"}
    monkeypatch.setattr("plant3d.training.distribution.cuda_usable", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for stored in (config, released):
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(stored))
        run = parse_run([f"--config={tmp_path}/config.yaml", "--trainer.devices=auto"])
        trainer = with_launcher(run.config["trainer"])
        assert (trainer["accelerator"], trainer["strategy"]) == ("auto", "ddp_find_unused_parameters_true")
        assert run.config["data"]["num_workers"] is None
