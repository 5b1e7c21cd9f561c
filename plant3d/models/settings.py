"""A network by its name, and its settings, which are the parameters of its constructor."""

import inspect
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from plant3d.errors import InputError

Network = TypeVar("Network")


def named(networks: Mapping[str, Network], name: str) -> Network:
    if name not in networks:
        raise InputError(f"This task has no network called {name!r}. Choose {' or '.join(networks)}.")
    return networks[name]


def with_defaults(
    network: type, name: str, given: Mapping[str, Any], fixed: Collection[str] = ()
) -> dict[str, Any]:
    """Every setting that is not `fixed`: those given and not None, and the published values for the rest."""
    defaults = {
        key: p.default for key, p in inspect.signature(network).parameters.items() if key not in fixed
    }
    chosen = {key: value for key, value in given.items() if value is not None}
    if ignored := sorted(chosen.keys() - defaults.keys()):
        raise InputError(
            f"The network {name} would ignore --model.{ignored[0]}. Leave it out; "
            f"the settings of this network are {', '.join(defaults) or 'none'}."
        )
    return defaults | chosen
