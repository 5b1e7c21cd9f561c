"""Column names: the many spellings of the common ones, and columns that have none."""

import re
from collections.abc import Iterable
from typing import cast

import numpy as np

from plant3d.cloud import Unit
from plant3d.errors import InputError
from plant3d.io.colour import CHANNELS

AXES = ("x", "y", "z")
NORMALS = ("nx", "ny", "nz")

_SPELLINGS = {
    "x": "x easting east",
    "y": "y northing north",
    "z": "z elevation altitude",
    "red": "red r rf diffuse_red",
    "green": "green g gf diffuse_green",
    "blue": "blue b bf diffuse_blue",
    "nx": "nx normal_x normalx",
    "ny": "ny normal_y normaly",
    "nz": "nz normal_z normalz",
    "intensity": "intensity scalar_intensity",
    "classification": "classification scalar_classification",
    "synthetic": "synthetic scalar_synthetic",
    "organ": "organ scalar_organ",
    "confidence": "confidence scalar_confidence",
    "withheld": "withheld scalar_withheld",
}
_STANDARD = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_WITH_UNIT = re.compile(r"(\w+?)[ _(\[/]+(m|cm|mm|ft)[)\]]?", re.IGNORECASE)
_ELEMENT = re.compile(r"(.+)\[0\]")


def standard_name(name: str) -> str:
    """`red` for `R`, `x` for `X (mm)` and so on; an unfamiliar name stays as it is."""
    with_unit = _WITH_UNIT.fullmatch(name)
    if with_unit and _STANDARD.get(with_unit[1].lower()) in AXES:
        name = with_unit[1]
    return _STANDARD.get(name.lower(), name)


def standard_names(names: Iterable[str]) -> dict[str, str]:
    """A distinct new name for each name. Where two mean the same, the plainer spelling gets it."""
    renamed = {name: name for name in names}
    for name in sorted(renamed, key=len):
        if standard_name(name) not in renamed.values():
            renamed[name] = standard_name(name)
    for trio in (CHANNELS, NORMALS):
        if not set(trio) <= set(renamed.values()):  # a lone `r` is more likely a radius
            renamed |= {old: old for old, new in renamed.items() if new in trio}
    return renamed


def stated_unit(names: Iterable[str]) -> Unit | None:
    """The unit in coordinate names such as `x_mm` or `Z (m)`."""
    axes = [old for old, new in standard_names(names).items() if new in AXES]
    units = {match[2].lower() for match in map(_WITH_UNIT.fullmatch, axes) if match}
    if len(units) > 1:
        raise InputError(f"its coordinates ({', '.join(axes)}) differ in unit. Convert them to one.")
    return cast(Unit, units.pop()) if units else None


def missing_axes(names: Iterable[str]) -> InputError:
    return InputError(
        f"is not a point cloud: its columns ({', '.join(names)[:200]}) do not include x, y and z. "
        "If they hold coordinates, name them so."
    )


def element_names(name: str, count: int) -> list[str]:
    return [f"{name}[{index}]" for index in range(count)]


def fold_elements(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Join `name[0]`, `name[1]`... into one (N, K) column."""
    folded = dict(columns)
    for match in map(_ELEMENT.fullmatch, columns):
        if match and match[1] not in columns:
            parts = element_names(match[1], sum(name.startswith(f"{match[1]}[") for name in columns))
            if set(parts) <= folded.keys():
                folded[match[1]] = np.column_stack([folded.pop(part) for part in parts])
    return folded


def axis_columns(xyz: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(AXES, xyz.T, strict=True))


def positional_names(count: int) -> list[str]:
    return [*AXES, *(f"column_{number}" for number in range(4, count + 1))]


def name_by_content(attributes: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Recognise normals and colour among unnamed columns, where only one reading fits."""
    for trio, fits in ((NORMALS, _are_normals), (CHANNELS, _are_colours)):
        free = [name for name in attributes if name not in NORMALS]
        runs = [free[start : start + 3] for start in range(len(free) - 2)]
        runs = [run for run in runs if all(attributes[name].dtype.kind in "iuf" for name in run)]
        runs = [run for run in runs if fits(np.stack([attributes[name] for name in run]))]
        if len(runs) == 1:
            renamed = dict(zip(runs[0], trio, strict=True))
            attributes = {renamed.get(name, name): values for name, values in attributes.items()}
    return attributes


def _are_normals(values: np.ndarray) -> bool:
    lengths = np.linalg.norm(values, axis=0)
    lengths = lengths[lengths > 0]  # failed estimates are zero or NaN
    return len(lengths) > 0 and bool((abs(lengths - 1) < 0.02).all())


def _are_colours(values: np.ndarray) -> bool:
    top = values.max(initial=0)
    return bool(values.min(initial=0) >= 0 and (top <= 1 or (top <= 65535 and (values % 1 == 0).all())))
