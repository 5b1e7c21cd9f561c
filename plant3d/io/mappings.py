"""Settings kept in YAML files."""

from pathlib import Path
from typing import Any

import yaml

from plant3d.errors import InputError


def read_mapping(path: Path) -> dict[Any, Any]:
    """The file's `name: value` pairs; none if it is empty."""
    try:
        content = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}") from error
    if not isinstance(content, dict | None):
        raise InputError(f"{path} holds no settings. Write each as `name: value`.")
    return content or {}
