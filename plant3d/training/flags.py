"""The flags of `plant3d.fit`: a run's own, and the constructors' of its task, network, data and Trainer."""

import argparse
import inspect
import typing
from pathlib import Path
from typing import Any, NoReturn

import jsonargparse
from docstring_parser import parse
from pytorch_lightning import Trainer

from plant3d.errors import InputError
from plant3d.models.registry import REGISTRIES
from plant3d.training.task_plans import FROM_THE_MODEL, TASKS

PROGRAM = "python -m plant3d.fit"
OWN_TRAINER_ARGUMENTS = {"plugins", "default_root_dir", "enable_checkpointing", "barebones"}
ADDITIONS = ("callbacks", "logger")


class _Parser(jsonargparse.ArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise InputError(f"{message.strip()}\nSee `{PROGRAM} --task TASK --help`.")


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", help=f"One of {', '.join(TASKS)}.")
    parser.add_argument("--preset", help="paper (the default with CUDA) or small.")
    parser.add_argument("--config", type=Path, help="A YAML file of settings, such as a run's config.yaml.")
    parser.add_argument("--out", type=Path, help="The run's folder; by default runs/<task>/<run id>.")
    parser.add_argument(
        "--resume", nargs="?", const="", help="Go on with this folder, --out, or the latest run."
    )
    parser.add_argument("--init-from", help="Fine-tune this checkpoint, or `bundled`.")
    parser.add_argument(
        "--warm-start", help="Start the layers that this checkpoint also has from its weights."
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace an earlier run in --out.")


def task_settings(task: str) -> set[str]:
    """The `--model` settings that are the task's, whatever the network."""
    return set(inspect.signature(TASKS[task].module).parameters)


def full_parser(task: str, network: str) -> jsonargparse.ArgumentParser:
    plan, registry = TASKS[task], REGISTRIES[task]
    parser = _Parser(prog=PROGRAM, description="Train a model, test it, and keep both.", allow_abbrev=False)
    add_run_arguments(parser)
    parser.add_argument("--seed", type=int, default=0, help="Of the initial weights.")
    parser.add_argument(
        "--minutes",
        type=float | None,
        default=None,
        help="Train for this long, in place of the preset's epochs. Validation is not counted.",
    )
    parser.add_class_arguments(plan.module, "model", skip={"network", *plan.linked})
    group = parser.add_argument_group(f"The network {network}; another has other settings")
    names = ", ".join(registry.names)
    group.add_argument("--model.network", type=str, help=f"{names}, or your own class, as my_package.MyNet.")
    kind = registry.network_class(network)
    described = {item.arg_name: item.description for item in parse(kind.__doc__ or "").params}
    for name, parameter in registry.parameters(network).items():
        if name not in task_settings(task):
            published = "" if parameter.default is parameter.empty else f" Published: {parameter.default}."
            text = f"{described.get(name) or ''}{published}".replace("%", "%%")
            group.add_argument(f"--model.{name}", type=_type_of(kind, parameter), default=None, help=text)
    parser.add_class_arguments(plan.data, "data", skip={*plan.unused, *FROM_THE_MODEL})
    parser.add_class_arguments(Trainer, "trainer", skip=OWN_TRAINER_ARGUMENTS)
    return parser


def additions(trainer: dict[str, Any]) -> dict[str, list[Any]]:
    """The user's `callbacks` and `logger`s, from their classes' paths and arguments in the Trainer's settings."""
    if not (
        given := {name: trainer[name] for name in ADDITIONS if isinstance(trainer.get(name), list | dict)}
    ):
        return {name: [] for name in ADDITIONS}
    parser = _Parser(prog=PROGRAM)
    parser.add_class_arguments(Trainer, skip=set(inspect.signature(Trainer).parameters) - set(ADDITIONS))
    made = parser.instantiate(parser.parse_object(given))
    return {
        name: made[name] if isinstance(made[name], list) else [made[name]] * (name in given)
        for name in ADDITIONS
    }


def _type_of(network: type, parameter: inspect.Parameter) -> Any:
    """Its annotation or, without one, that of its default; None means the published value."""
    if parameter.annotation is not parameter.empty:
        return typing.get_type_hints(network.__init__)[parameter.name] | None  # type: ignore[misc]
    return type(parameter.default) | None if type(parameter.default) in (bool, int, float, str) else Any
