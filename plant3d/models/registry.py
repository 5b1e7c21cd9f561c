"""Each task's networks by name, with their presets. A network's settings are the parameters of its constructor."""

import inspect
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from plant3d.devices import cuda_usable
from plant3d.errors import InputError
from plant3d.io.mappings import read_mapping

# A registered name, a class's dotted path, a class, or a network that is built already.
Network = str | type[nn.Module] | nn.Module
Settings = dict[str, Any]
PRESETS = ("paper", "small")
OWN = "own"  # the entry whose presets serve any network that has none


@dataclass(frozen=True)
class Registry:
    """A YAML file with an entry for each network. The first is the default.

    An entry has its `class`, the constructor's arguments that its name has `fixed`, and the flags of `plant3d.fit`
    for each preset. Within a preset, those under `cpu` apply without CUDA.

    Attributes:
        supplied: Parameters that the task gives to any network which has them.
    """

    file: str
    supplied: tuple[str, ...] = ()

    @cached_property
    def _entries(self) -> dict[str, dict[str, Any]]:
        return read_mapping(Path(__file__).parent / self.file)

    @property
    def names(self) -> list[str]:
        return [name for name in self._entries if name != OWN]

    def preset(self, network: Network | None, preset: str | None = None) -> Settings:
        """Settings by their dotted names, for this machine."""
        if (preset := preset or default_preset()) not in PRESETS:
            raise InputError(f"There is no preset called {preset!r}. Choose --preset paper or small.")
        entry = self._entries.get(network_name(self.names[0] if network is None else network), {})
        settings = dict(entry.get(preset) or self._entries[OWN][preset])
        on_cpu = settings.pop("cpu", {})
        return settings if cuda_usable() else settings | on_cpu

    def network_class(self, network: Network) -> type[nn.Module]:
        if not isinstance(network, str):
            return network if isinstance(network, type) else type(uncompiled(network))
        if network in self.names:
            return pkgutil.resolve_name(self._entries[network]["class"])
        if "." not in network and ":" not in network:
            raise InputError(
                f"This task has no network called {network!r}. Choose from {', '.join(self.names)}, "
                "or name your own class, as in my_package.MyNet."
            )
        return _imported(network)

    def parameters(self, network: Network) -> dict[str, inspect.Parameter]:
        """Those that are settings. A network that is built already has none."""
        if isinstance(network, nn.Module):
            return {}
        decided = {*self.supplied, *self._fixed(network)}
        return {
            name: parameter
            for name, parameter in inspect.signature(self.network_class(network)).parameters.items()
            if name not in decided
            and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            and (parameter.default is parameter.empty or is_plain(parameter.default))
        }

    def settings(self, network: Network, given: Mapping[str, Any]) -> Settings:
        """Every setting: those given and not None, and the published values for the rest."""
        defaults = {name: parameter.default for name, parameter in self.parameters(network).items()}
        chosen = {name: plain(value) for name, value in given.items() if value is not None}
        if ignored := sorted(chosen.keys() - defaults.keys()):
            raise InputError(
                f"The network {network_name(network)} would ignore --model.{ignored[0]}. Leave it out; "
                f"the settings of this network are {', '.join(defaults) or 'none'}."
            )
        settings = defaults | chosen
        if unusable := [name for name, value in settings.items() if not is_plain(value)]:
            raise InputError(
                f"The network {network_name(network)} needs --model.{unusable[0]}, as a number, text or a list."
            )
        return settings

    def build(self, network: Network, given: Mapping[str, Any], **supplied: Any) -> nn.Module:
        """A freshly initialised network, unless it is built already."""
        settings = self.settings(network, given)
        if isinstance(network, nn.Module):
            return network
        kind = self.network_class(network)
        wanted = {
            name: value for name, value in supplied.items() if name in inspect.signature(kind).parameters
        }
        return kind(**wanted, **self._fixed(network), **settings)

    def _fixed(self, network: Network) -> Settings:
        return self._entries.get(network_name(network), {}).get("fixed", {})


REGISTRIES = {
    "corn_completion": Registry("completion/networks.yaml"),
    "corn_organs": Registry("organs/networks.yaml"),
    "citrus_lai": Registry("lai/networks.yaml"),
    "citrus_detection": Registry("detection/crown_networks.yaml", ("classes", "image_size")),
    "wheat_detection": Registry("detection/leaf_networks.yaml", ("classes", "image_size")),
    "wheat_reconstruction": Registry("wheat/networks.yaml"),
}


def default_preset() -> str:
    return "paper" if cuda_usable() else "small"


def section(settings: Mapping[str, Any], name: str) -> Settings:
    """Those of dotted settings that are the `model`'s, the `data`'s or the `trainer`'s, by their own names."""
    return {
        key.removeprefix(f"{name}."): value for key, value in settings.items() if key.startswith(f"{name}.")
    }


def network_name(network: Network) -> str:
    """As checkpoints and tables record it."""
    if isinstance(network, str):
        return network
    kind = network if isinstance(network, type) else type(uncompiled(network))
    return f"{kind.__module__}.{kind.__qualname__}"


def uncompiled(network: nn.Module) -> nn.Module:
    """The module inside `torch.compile`'s wrapper."""
    return getattr(network, "_orig_mod", network)


def plain(value: Any) -> Any:
    """A NumPy scalar would keep a checkpoint from loading with `weights_only=True`."""
    return value.item() if isinstance(value, np.generic) else value


def is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _imported(path: str) -> type[nn.Module]:
    if "" not in sys.path:  # as `python -m` finds a user's file in the current folder, so does `plant3d`
        sys.path.append("")
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import the network {path} ({error}). Install its package, or run from the folder of its file."
        ) from error
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise InputError(f"{path} is not a subclass of torch.nn.Module. Name the network's class.")
    return found
