"""The completion networks by name."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from plant3d.models.completion.base import CompletionNetwork
from plant3d.models.settings import named, with_defaults

# Each name's class, and the arguments that the name itself decides.
NETWORKS: dict[str, tuple[str, dict[str, Any]]] = {
    "msgrnet_oa": ("grnet:GRNet", {"multiscale": True}),
    "msgrnet": ("grnet:GRNet", {"multiscale": True, "attention_modules": 0}),
    "grnet_oa": ("grnet:GRNet", {"multiscale": False, "fusion_kernel": 3}),
    "grnet": ("grnet:GRNet", {"multiscale": False, "fusion_kernel": 3, "attention_modules": 0}),
    "pcn": ("pcn:PCN", {}),
    "shape_inversion": ("shape_inversion:ShapeInversion", {}),
    "seedformer": ("seedformer:SeedFormer", {}),
    "pmpnet_pp": ("pmpnet_pp:PMPNetPlusPlus", {}),
    "leaf_completer": ("leaf_completer:LeafCompleter", {}),
}


def resolve_settings(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting of the named network: those given and not None, and its published values for the rest."""
    network, fixed = _look_up(name)
    return with_defaults(network, name, given, fixed)


def build_network(name: str, settings: Mapping[str, Any]) -> CompletionNetwork:
    """A freshly initialised network."""
    network, fixed = _look_up(name)
    return network(**fixed, **resolve_settings(name, settings))


def _look_up(name: str) -> tuple[type[CompletionNetwork], dict[str, Any]]:
    path, fixed = named(NETWORKS, name)
    return resolve_name(f"{__package__}.{path}"), fixed
