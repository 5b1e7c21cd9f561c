"""Placing outputs so that they appear whole or not at all, and replace nothing by accident."""

import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Sequence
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
    temporary = path.parent / f"{UNFINISHED}{secrets.token_hex(8)}{path.suffix}"
    try:
        _check_free(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another folder.") from error
    try:
        with _writing(path):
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
    with _writing(path), tempfile.TemporaryDirectory(dir=path.parent, prefix=UNFINISHED) as scratch:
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
        with _writing(out), tempfile.TemporaryDirectory(dir=out, prefix=UNFINISHED) as scratch:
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


@contextmanager
def _writing(place: Path) -> Iterator[None]:
    """Libraries report a full disk in their own words, and name a scratch file if any."""
    try:
        yield
    except OSError as error:
        first: BaseException = error
        while isinstance(first.__cause__, OSError):
            first = first.__cause__
        raise OSError(f"{place}: cannot be written ({first}). Check that the disk has room.") from error
