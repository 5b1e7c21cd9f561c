"""Placing single outputs so that they appear whole or not at all, and replace nothing by accident."""

import hashlib
import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from plant3d.errors import InputError

UNFINISHED = ".unfinished-"  # tells the user what a killed process left behind


def file_stems(names: Iterable[object]) -> list[str]:
    """For each name a file's stem that is safe on any system, unlike all others, and as like the name as can be."""
    stems: dict[str, str] = {}
    for number, name in enumerate(names, start=1):
        stem = re.sub(r"[^\w.+-]", "_", str(name)).lstrip(".")[:100]
        while not stem or stem.casefold() in stems:
            stem = f"{stem}_{number}"
        stems[stem.casefold()] = stem
    return list(stems.values())


def file_digest(path: Path, length: int = 16) -> str:
    """Tells the same file under any name, and says nothing about its contents."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:length]


def files_under(folder: Path) -> list[Path]:
    """All that are not hidden, sorted. Linked folders are followed, once."""
    files, seen = [], set()
    for place, folders, names in os.walk(folder, followlinks=True):
        repeated = (real := Path(place).resolve()) in seen
        seen.add(real)
        folders[:] = [] if repeated else sorted(name for name in folders if not name.startswith("."))
        files += [Path(place, name) for name in names if not (repeated or name.startswith("."))]
    return sorted(files)


def flush_to_disk(path: Path) -> None:
    """Before a file replaces another, so that a power cut cannot take both."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def atomic_path(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """A hidden sibling of `path` with the same suffix, which becomes `path` if the block succeeds.

    Parent folders are created. An existing file is an `InputError` unless `overwrite` is true.
    """
    path = Path(path)
    temporary = path.parent / f"{UNFINISHED}{secrets.token_hex(8)}{path.suffix}"
    try:
        _check_free(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another folder.") from error
    try:
        with writing(path):
            yield temporary
            if path.exists():
                flush_to_disk(temporary)
        _check_free(path, overwrite)  # another process may have written it meanwhile
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """An empty folder that becomes `path` if the block succeeds. That must be missing or empty."""
    path = path.resolve()
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path}: is not an empty folder. Choose another.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path), tempfile.TemporaryDirectory(dir=path.parent, prefix=UNFINISHED) as scratch:
        new = Path(scratch, "new")
        new.mkdir()
        yield new
        if path.exists():
            path.rmdir()
        new.rename(path)


def _check_free(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path}: is a folder. Give a file name.")
    if not overwrite and os.path.lexists(path):
        raise InputError(f"{path}: already exists. Choose another name, or pass --overwrite to replace it.")


@contextmanager
def writing(place: Path) -> Iterator[None]:
    """Libraries report a full disk in their own words, and name a scratch file if any."""
    try:
        yield
    except OSError as error:
        first: BaseException = error
        while isinstance(first.__cause__, OSError):
            first = first.__cause__
        raise OSError(f"{place}: cannot be written ({first}). Check that the disk has room.") from error
