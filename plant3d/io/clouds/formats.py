"""Which module handles which suffix.

Each has `read_blocks(path)` and `write_cloud(cloud, path)`, and is imported on first use. Their
`InputError`s give the cause and the fix; the caller adds the file's name.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from plant3d.errors import InputError

MODULES = {
    ".las": "las",
    ".laz": "las",
    ".ply": "ply",
    ".pcd": "pcd",
    ".e57": "e57",
    ".npy": "npy",
    ".xyz": "text",
    ".csv": "text",
    ".txt": "text",
    ".asc": "text",
    ".pts": "text",
}
KNOWN_SUFFIXES = ", ".join(MODULES)


def format_module(path: Path) -> ModuleType:
    if path.suffix.lower() not in MODULES:
        raise InputError(f"its name does not end like a point cloud's. Use one of {KNOWN_SUFFIXES}.")
    try:
        return import_module(f"plant3d.io.clouds.{MODULES[path.suffix.lower()]}")
    except ModuleNotFoundError as error:
        if error.name != "pye57":
            raise
        raise InputError(
            "E57 needs pye57, which has no wheel for Linux on ARM. Build it, or use LAZ."
        ) from None


def can_write(path: str | Path) -> bool:
    """Whether this suffix can be written with every attribute, `synthetic` included."""
    return Path(path).suffix.lower() in MODULES.keys() - {".pts"}
