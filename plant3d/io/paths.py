"""Finding inputs."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from plant3d.errors import InputError
from plant3d.io.formats import KNOWN_SUFFIXES, MODULES

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")
TABLES = ("plants.csv", "leaves.csv", "plots.csv", "missing.csv")
Paths = str | Path | Iterable[str | Path]


def find_clouds(paths: Paths) -> list[Path]:
    """Files as given, and the clouds directly inside each folder, sorted and without hidden files or our tables."""
    found = []
    for path in _existing(paths):
        found += _clouds_in(path) if path.is_dir() else [path]
    return found


def _existing(paths: Paths) -> list[Path]:
    given = [Path(paths)] if isinstance(paths, str | Path) else list(map(Path, paths))
    if not given:
        raise InputError("No input was given. Name a file or a folder.")
    if missing := [path for path in given if not path.exists()]:
        raise InputError(f"{missing[0]}: no such file or folder. Check the path.")
    return given


def _clouds_in(folder: Path) -> list[Path]:
    clouds = sorted(
        path
        for path in folder.glob("[!.]*")
        if path.suffix.lower() in MODULES
        and path.name.lower() not in TABLES
        and not path.is_dir()  # a broken link is reported when read
    )
    if not clouds:
        raise InputError(
            f"{folder}: no point clouds ({KNOWN_SUFFIXES}) directly in this folder. "
            "Name the folder that holds them."
        )
    return clouds


def find_images(paths: Paths, nested: bool = False) -> dict[str, Path]:
    """Files as given, and the images in each folder; with `nested`, in its folders too.

    The keys are the files' names or, if two are alike, their paths from the folder that they share.
    """
    found: dict[Path, Path] = {}
    for path in _existing(paths):
        inside = (
            file for file in path.glob("**/*" if nested else "*") if file.suffix.lower() in IMAGE_SUFFIXES
        )
        visible = sorted(
            file for file in inside if not any(part[0] == "." for part in file.relative_to(path).parts)
        )
        if path.is_dir() and not visible:
            raise InputError(
                f"{path}: no JPEG, PNG or TIFF images in this folder. Name the folder that holds them."
            )
        found |= {Path(os.path.abspath(file)): file for file in visible or [path]}  # noqa: PTH100  (links keep their names)
    if len({file.name for file in found}) == len(found):
        return {file.name: file for file in found.values()}
    shared = os.path.commonpath(list(found))
    return {whole.relative_to(shared).as_posix(): file for whole, file in found.items()}


def file_digest(path: Path, length: int = 16) -> str:
    """Tells the same file under any name, and says nothing about its contents."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:length]
