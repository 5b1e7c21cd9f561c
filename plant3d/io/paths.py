"""Finding inputs, and placing outputs safely."""

import hashlib
import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from plant3d.errors import InputError
from plant3d.io.formats import KNOWN_SUFFIXES, MODULES

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")
TABLES = ("plants.csv", "leaves.csv", "plots.csv", "missing.csv")


def find_clouds(paths: Iterable[str | Path]) -> list[Path]:
    """Files as given, and the clouds directly inside each folder, sorted and without hidden files or our tables."""
    found = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        found += _clouds_in(path) if path.is_dir() else [path]
    return found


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


def find_images(paths: Iterable[str | Path], nested: bool = False) -> dict[str, Path]:
    """Files as given, and the images in each folder; with `nested`, in its folders too.

    The keys are the files' names or, if two are alike, their paths from the folder that they share.
    """
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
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


def file_stems(names: Iterable[object]) -> list[str]:
    """For each name a file's stem that is safe on any system, unlike all others, and as like the name as can be."""
    stems: dict[str, str] = {}
    for number, name in enumerate(names, start=1):
        stem = re.sub(r"[^\w.+-]", "_", str(name)).lstrip(".")[:100]
        while not stem or stem.casefold() in stems:
            stem = f"{stem}_{number}"
        stems[stem.casefold()] = stem
    return list(stems.values())


def protect(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    """Even --overwrite must not put results in an input's place."""
    places = [output.resolve() for output in outputs]
    for path in inputs:
        if any(map(path.resolve().is_relative_to, places)):
            raise InputError(f"The results would replace {path}. Choose another --out.")


@contextmanager
def atomic_path(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """A hidden sibling of `path` with the same suffix, which becomes `path` if the block succeeds.

    Parent folders are created. An existing file is an `InputError` unless `overwrite` is true.
    """
    path = Path(path)
    temporary = path.parent / f".{secrets.token_hex(8)}{path.suffix}"
    try:
        _check_free(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another folder.") from error
    try:
        yield temporary
        _check_free(path, overwrite)  # another process may have written it meanwhile
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """An empty folder that becomes `path` if the block succeeds. One with files in it needs `overwrite`."""
    path = path.resolve()
    if path.exists() and not (path.is_dir() and (overwrite or not any(path.iterdir()))):
        raise InputError(
            f"{path}: is not an empty folder. Choose another, or pass --overwrite to replace it."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        new = Path(scratch, "new")
        new.mkdir()
        yield new
        if path.exists() and (overwrite or not any(path.iterdir())):
            path.rename(Path(scratch, "old"))
        new.rename(path)


def _check_free(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path}: is a folder. Give a file name.")
    if not overwrite and os.path.lexists(path):
        raise InputError(f"{path}: already exists. Choose another name, or pass --overwrite to replace it.")


@contextmanager
def staged_results(
    out: Path, names: Iterable[str], overwrite: bool = False, stale: Sequence[str] = ()
) -> Iterator[Path]:
    """A scratch folder whose visible files and folders move into `out` if the block succeeds.

    Args:
        names: What may be written, to be checked before the work starts.
        stale: Files of an earlier run that would mislead beside the new ones, and are removed.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder to --out.")
    if not overwrite and (taken := [out / name for name in (*names, *stale) if os.path.lexists(out / name)]):
        raise InputError(f"{taken[0]} exists. Choose another --out, or pass --overwrite.")
    new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=out, prefix=".") as scratch:
            yield Path(scratch)
            written = sorted(Path(scratch).glob("[!.]*"))
            for name in stale if written else ():
                (out / name).unlink(missing_ok=True)
            for path in written:
                if (out / path.name).is_dir():
                    (out / path.name).rename(path.with_name(f".old.{path.name}"))
                path.replace(out / path.name)
    finally:
        if new and not any(out.iterdir()):
            out.rmdir()
