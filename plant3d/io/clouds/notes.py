"""Notes: what a format cannot say itself, kept as JSON in a comment, a record or a file alongside."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, get_args

from plant3d.cloud import Cloud, Unit
from plant3d.errors import InputError
from plant3d.io.crs import crs_units

MARK = "plant3d"
COMMENT_LENGTH = 900  # common PLY readers stop at lines of 1,024 characters


@dataclass
class Notes:
    """Facts about a file's points.

    Attributes:
        crs: WKT.
        unit: Given only where it is not the one that `crs` implies.
        packed: For each attribute not stored as it is, how to restore it (see `packing`).
        z_unit: Given with `unit`, where z has another.
        filled: Fields that the format demands, and that the cloud did not have.
    """

    crs: str | None = None
    unit: Unit | None = None
    packed: dict[str, dict[str, Any]] = field(default_factory=dict)
    z_unit: Unit | None = None
    filled: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, cloud: Cloud, packed: dict[str, dict[str, Any]]) -> "Notes":
        implied = crs_units(cloud.crs) == (cloud.unit, cloud.z_unit)
        return cls(cloud.crs, packed=packed) if implied else cls(cloud.crs, cloud.unit, packed, cloud.z_unit)

    def to_json(self) -> str:
        """One ASCII line, empty if there is nothing to say."""
        facts = {key: value for key, value in asdict(self).items() if value}
        return json.dumps({MARK: facts}, separators=(",", ":")) if facts else ""

    @classmethod
    def from_json(cls, text: str | bytes) -> "Notes":
        facts = json.loads(text)[MARK] if text else {}
        if unknown := {facts.get("unit"), facts.get("z_unit")} - {None, *get_args(Unit)}:
            raise InputError(f"gives the unknown unit {unknown.pop()!r}. Write the file again.")
        return cls(**{name: facts[name] for name in asdict(cls()) if name in facts})

    def to_comments(self) -> list[str]:
        text = self.to_json().replace(" ", r"\u0020")  # so that trimming a line cannot change it
        return [f"{MARK} {text[i : i + COMMENT_LENGTH]}" for i in range(0, len(text), COMMENT_LENGTH)]

    @classmethod
    def from_comments(cls, comments: Iterable[list[str]]) -> "Notes":
        """From a header's comments, each split into words."""
        text = "".join(words[1] for words in comments if len(words) == 2 and words[0] == MARK)
        return cls.from_json(text if text.startswith("{") else "")

    @classmethod
    def beside(cls, path: Path) -> "Notes":
        """The notes of a text or NPY file, which has no room for them inside."""
        return cls.from_json(sidecar_path(path).read_bytes() if sidecar_path(path).is_file() else "")


def sidecar_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.{MARK}.json")
