"""A task as a checkpoint: what is stored with its weights, and how it is opened again."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import torch
from pytorch_lightning import LightningModule
from torch import nn

from plant3d.errors import InputError
from plant3d.io.paths import Checkpoint
from plant3d.models.adapter import Adapter
from plant3d.models.registry import REGISTRIES, Network, Settings, is_plain, network_name, plain, section
from plant3d.predictors.base import Predictor
from plant3d.predictors.checkpoints import (
    FORMAT_VERSION,
    build_predictor,
    check_checkpoint,
    keys_of,
    locate,
    plain_keys,
    read_checkpoint,
    stored_recipe,
)


class StoredTask[Built: Predictor](LightningModule):
    """A predictor with the settings that build it.

    Attributes:
        task: The name that `--task` takes.
        recipe: The plain values from which the predictor is built.
        seen_plants: Digests of the plants that training has used, so that evaluation can leave them out.
        fresh: Whether its weights are still as they were initialised, and not a checkpoint's or trained.
    """

    task: ClassVar[str]
    predictor: Built

    def __init__(
        self,
        network: Network,
        training: Settings,
        network_settings: Mapping[str, Any],
        **predictor_settings: Any,
    ) -> None:
        """`predictor_settings` go to the predictor itself, and `training` to neither."""
        super().__init__()
        registry, given = REGISTRIES[self.task], dict(network_settings)
        supplied = {name: plain(given.pop(name)) for name in registry.supplied if name in given}
        settings = registry.settings(network, given) | supplied
        self.recipe = {"network": network_name(network), "network_settings": settings} | predictor_settings
        chosen = {"network": self.recipe["network"]} | predictor_settings | training
        self.save_hyperparameters({name: plain(value) for name, value in chosen.items()} | settings)
        self.predictor = build_predictor(self.task, self.recipe | {"network": network})  # type: ignore[assignment]
        self.seen_plants: set[str] = set()
        self.fresh = True

    @property
    def network(self) -> nn.Module:
        """The network that was named or given. Assign to it to compile it."""
        network = self.predictor.network
        return network.module if isinstance(network, Adapter) else network

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "network":
            super().__setattr__(name, value)
        elif isinstance(self.predictor.network, Adapter):
            self.predictor.network.module = value
        else:
            self.predictor.network = value

    @classmethod
    def from_preset(cls, preset: str | None = None, network: Network | None = None, **settings: Any) -> Self:
        """With the settings that `plant3d.fit` gives it for this preset and network, and then `settings`."""
        registry = REGISTRIES[cls.task]
        network = registry.names[0] if network is None else network
        return cls(network=network, **section(registry.preset(network, preset), "model") | settings)

    @classmethod
    def trainer_settings(cls, preset: str | None = None, network: Network | None = None) -> Settings:
        """The same preset's arguments of the Trainer."""
        return section(REGISTRIES[cls.task].preset(network, preset), "trainer")

    @classmethod
    def from_checkpoint(
        cls, source: Checkpoint, network: Network | None = None, strict: bool = True, **settings: Any
    ) -> Self:
        """From a path or `bundled`, on the CPU. Your own `network` must be given again: a file imports nothing."""
        checkpoint = read_checkpoint(locate(source, cls.task), cls.task)
        recipe = stored_recipe(checkpoint, source, network)
        unused = checkpoint["predictor"]["network_settings"].keys() - recipe["network_settings"].keys()
        stored = {k: v for k, v in checkpoint["hyper_parameters"].items() if k not in unused and k[0] != "_"}
        stored["network"] = recipe["network"]
        parameters = inspect.signature(cls.__init__).parameters
        if all(
            parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values()
        ):  # a subclass's own
            stored = {name: value for name, value in stored.items() if name in parameters}
        module = cls(**stored | settings)
        module.load_weights(checkpoint, source, strict)
        return module

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: Checkpoint,
        map_location: torch.device | str | None = None,
        strict: bool | None = None,
        weights_only: bool | None = None,
        **settings: Any,
    ) -> Self:
        """`from_checkpoint`, under Lightning's name. Only tensors and plain values ever load."""
        module = cls.from_checkpoint(checkpoint_path, strict=strict is not False, **settings)
        return module.to(map_location) if isinstance(map_location, torch.device | str) else module

    def load_weights(self, checkpoint: dict[str, Any], source: object, strict: bool = True) -> None:
        """Take on the weights, and the plants seen, of the checkpoint that was read from `source`."""
        self.on_load_checkpoint(checkpoint)
        try:
            self.load_state_dict(checkpoint["state_dict"], strict)
        except RuntimeError as error:
            raise InputError(
                f"The weights in {source} do not fit this network. Leave out the --model settings that change its "
                f"layers; the checkpoint has {checkpoint['predictor']}."
            ) from error

    def warm_start(self, source: Checkpoint) -> None:
        """Take on those of a checkpoint's weights that have a layer of their name and shape here."""
        checkpoint, own = read_checkpoint(locate(source, self.task), self.task), self.state_dict()
        state = keys_of(self, checkpoint["state_dict"])
        shared = {
            name: value for name, value in state.items() if name in own and own[name].shape == value.shape
        }
        if not any(value.ndim > 1 for value in shared.values()):
            raise InputError(f"{source} has no layer in common with this network. Leave out --warm-start.")
        self.load_weights(checkpoint | {"state_dict": shared}, source, strict=False)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        settings = {name: value for name, value in self.hparams.items() if is_plain(value)}
        checkpoint.update(
            task=self.task,
            format_version=FORMAT_VERSION,
            predictor=self.recipe,
            seen_plants=sorted(self.seen_plants),
            hyper_parameters=settings | {"network": self.recipe["network"]},
            state_dict=plain_keys(checkpoint["state_dict"]),
        )

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        check_checkpoint(checkpoint, "This file", self.task)
        checkpoint["state_dict"] = keys_of(self, checkpoint["state_dict"])
        self.seen_plants, self.fresh = set(checkpoint["seen_plants"]), False
