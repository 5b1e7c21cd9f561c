"""Any attribute as the flat, plainly named columns that a format allows, and back without loss."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from plant3d.cloud import cast_exactly
from plant3d.errors import InputError
from plant3d.io.clouds.columns import AXES, element_names, standard_names

Columns = dict[str, np.ndarray]
Recipes = dict[str, dict[str, Any]]

UP_TO_32_BITS = ("u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8")
UP_TO_64_BITS = (*UP_TO_32_BITS, "u8", "i8")


@dataclass(frozen=True)
class ColumnRules:
    """What a format's columns can be.

    Attributes:
        types: Its numeric types, in order of preference.
        forbidden: A pattern for the characters that a name cannot have.
        name_length: The longest name.
        reserved: Names that mean something else to the format.
        holds_text: Whether a column can hold lines of text.
    """

    types: tuple[str, ...]
    forbidden: str = r"[^A-Za-z0-9_\[\]]"
    name_length: int = 200
    reserved: Collection[str] = ()
    holds_text: bool = False


def pack(attributes: Columns, rules: ColumnRules) -> tuple[Columns, Recipes]:
    """(N,) columns that obey `rules`, and a recipe for each attribute that had to change."""
    columns: Columns = {}
    recipes: Recipes = {}
    read_as = standard_names([*AXES, *attributes])
    for name, values in attributes.items():
        stored, recipe = _storable(name, values.view(np.uint8) if _is_flag(name, values) else values, rules)
        parts = stored.reshape(len(stored), -1).T
        names = []
        wanted = [name] if stored.ndim == 1 else element_names(name, len(parts))
        for part_name, part in zip(wanted, parts, strict=True):
            names.append(_free_name(part_name, rules, {*AXES, *rules.reserved, *columns}))
            columns[names[-1]] = part
        if recipe or stored.ndim > 2 or names != wanted or read_as[name] != name or name.endswith("]"):
            recipes[name] = recipe | {"columns": names, "shape": stored.shape[1:]}
    return columns, recipes


def _is_flag(name: str, values: np.ndarray) -> bool:
    """`synthetic` needs no recipe: it is always read as bool."""
    return name == "synthetic" and values.dtype == bool


def _storable(name: str, values: np.ndarray, rules: ColumnRules) -> tuple[np.ndarray, dict[str, Any]]:
    if values.dtype.kind in "OSUT":
        text = np.array([str(item) for item in values.astype(object).flat]).reshape(values.shape)
        labels, codes = np.unique(text, return_inverse=True)
        if rules.holds_text and all(label.isprintable() and label == label.strip() for label in labels):
            return text, {}
        return codes.astype(np.uint32), {"labels": labels.tolist()}
    if values.dtype.kind not in "biuf":
        raise InputError(f"cannot hold {name!r}, of type {values.dtype}. Convert it to numbers or text.")
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if values.dtype.str[1:] in rules.types:
        return values, {}
    for dtype in rules.types:
        if (cast := cast_exactly(values, dtype)) is not None:
            return cast, {"type": values.dtype.name}
    words = np.ascontiguousarray(values)[..., None].view("<u4")
    return words, {"words_of": values.dtype.name}


def _free_name(name: str, rules: ColumnRules, taken: set[str]) -> str:
    name = re.sub(rules.forbidden, "_", name)[: rules.name_length] or "_"
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name[: rules.name_length - 6]}_{number}"
    return free


def unpack(columns: Columns, recipes: Recipes) -> tuple[Columns, Columns]:
    """The attributes that `recipes` restore, and the other columns."""
    restored, rest = {}, dict(columns)
    for name, recipe in recipes.items():
        if not set(recipe["columns"]) <= rest.keys():  # another program has edited the file
            continue
        values = np.column_stack([rest.pop(column) for column in recipe["columns"]])
        values = values.reshape(len(values), *recipe["shape"])
        if "labels" in recipe:
            values = np.array(recipe["labels"])[values.astype(np.intp)]
        elif "words_of" in recipe:
            values = values.astype("<u4").view(recipe["words_of"])[..., 0]
        elif "type" in recipe and (cast := cast_exactly(values, recipe["type"])) is not None:
            values = cast
        restored[name] = values
    return restored, rest
