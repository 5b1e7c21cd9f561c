"""Finding inputs. Every command looks into a folder's subfolders too."""

import logging
import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from plant3d.errors import InputError
from plant3d.io.clouds.formats import KNOWN_SUFFIXES, MODULES
from plant3d.io.outputs import files_under
from plant3d.io.provenance import TABLE_COLUMNS, unrecorded_completion, written_in

log = logging.getLogger(__name__)

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")
TABLES = (*TABLE_COLUMNS, "boxes.csv")
Checkpoint = str | os.PathLike[str]  # a path, `bundled`, or an `OwnCheckpoint`
Paths = str | Path | Iterable[str | Path]


def find_clouds(paths: Paths) -> list[Path]:
    """Files as given, and the clouds in each folder, sorted and without hidden files or our own results."""
    return list(clouds_by_place(paths))


def clouds_by_place(paths: Paths, out: Path | None = None) -> dict[Path, Path]:
    """The same, each with its path from the folder that was given. `out` is the command's own folder."""
    return _find(paths, MODULES, f"point clouds ({KNOWN_SUFFIXES})", out)


def find_images(paths: Paths, out: Path | None = None) -> dict[str, Path]:
    """Files as given, and the images in each folder, by their `distinct_names`."""
    files = list(_find(paths, IMAGE_SUFFIXES, "JPEG, PNG or TIFF images", out))
    return dict(zip(distinct_names(files), files, strict=True))


def distinct_names(files: Collection[Path]) -> list[str]:
    """The files' names or, if two are alike, their paths from the folder that they share."""
    if len({file.name for file in files}) == len(files):
        return [readable(file.name) for file in files]
    whole = [_absolute(file) for file in files]
    shared = os.path.commonpath([file.parent for file in whole])
    return [readable(file.relative_to(shared).as_posix()) for file in whole]


def listed_names(paths: Sequence[Path]) -> str:
    """For a title: the first few files' names."""
    return ", ".join(readable(path.name) for path in paths[:4]) + f" and {len(paths) - 4} more" * (
        len(paths) > 4
    )


def readable(name: object) -> str:
    """Text that can be printed and saved: a byte of a file's name that is not UTF-8 is spelled like `\\xe4`."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


def _find(paths: Paths, suffixes: Collection[str], kind: str, out: Path | None) -> dict[Path, Path]:
    given = [Path(paths)] if isinstance(paths, str | Path) else list(map(Path, paths))
    if not given:
        raise InputError("No input was given. Name a file or a folder.")
    found: dict[Path, tuple[Path, Path]] = {}
    for path in given:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        if not path.is_dir():
            found.setdefault(_absolute(path), (path, Path(path.name)))
            continue
        files = [
            f for f in files_under(path) if f.suffix.lower() in suffixes and f.name.lower() not in TABLES
        ]
        if not files:
            raise InputError(f"{path}: no {kind} in this folder. Name the folder that holds them.")
        for file in _without_results(files, path, out):
            found.setdefault(_absolute(file), (file, file.relative_to(path)))
    return dict(found.values())


def _without_results(files: list[Path], root: Path, out: Path | None) -> list[Path]:
    """A folder that holds only results is meant as input, as when completed plants are measured."""
    folders = {root / above for file in files for above in file.relative_to(root).parents}
    ours = {folder / name: folder for folder in folders for run in written_in(folder) for name in run.files}
    own = out and out.resolve() != root.resolve() and out.resolve()
    for file in files if own else ():
        if (
            file not in ours
            and file.resolve().parent == own
            and unrecorded_completion(file.parent, file.name)
        ):
            ours[file] = file.parent
    kept = [file for file in files if file not in ours]
    kept = kept or [file for file in files if ours[file].resolve() != own] or files
    if passed := sorted(set(files) - set(kept)):
        log.info(
            "Passing over %d results of plant3d, such as %s. Name them to use them.",
            len(passed),
            readable(passed[0]),
        )
    return kept


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  (links keep their names)
