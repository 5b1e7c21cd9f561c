"""A command's `--out`: its results appear together or not at all, and replace only what plant3d wrote there."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from plant3d.errors import InputError
from plant3d.io.outputs import UNFINISHED, flush_to_disk, writing
from plant3d.io.provenance import Written, unrecorded_completion, written_in

Inputs = Iterable[str | os.PathLike[str] | None]


class ResultFolder:
    """A folder that one command holds. Names are paths from it, with forward slashes."""

    def __init__(self, out: Path, overwrite: bool, inputs: Inputs) -> None:
        self.out, self.overwrite = out, overwrite
        self._inputs = {_identity(Path(path)) for path in inputs if path} - {None}
        self._earlier: dict[str, list[Written]] = {}
        for run in written_in(out):
            for name in run.files:
                self._earlier.setdefault(name.casefold(), []).append(run)

    @contextmanager
    def staged(self, names: Collection[str]) -> Iterator[Path]:
        """A scratch folder whose visible files take their places here if the block succeeds.

        An earlier run that shares a file with this one is removed whole, so that nothing stale stays.

        Args:
            names: The files that are known to be written, so that a clash ends the command before its work.
        """
        superseded = self._superseded(names)
        with writing(self.out), tempfile.TemporaryDirectory(dir=self.out, prefix=UNFINISHED) as scratch:
            yield Path(scratch)
            paths = (path.relative_to(scratch) for path in Path(scratch).rglob("*") if path.is_file())
            if written := [path.as_posix() for path in paths if not path.parts[0].startswith(".")]:
                self._commit(Path(scratch), written, superseded)

    def check(self, names: Collection[str]) -> None:
        """Refuse now what `staged` would."""
        self._superseded(names)

    def _superseded(self, names: Collection[str]) -> list[Written]:
        """The earlier runs that these files would replace, if they may."""
        runs: list[Written] = []
        for name in names:
            path = self.out / name
            if file := next((p for p in path.parents if p.is_file()), None):
                raise InputError(f"{file} is a file, where the results need a folder. Choose another --out.")
            owners = self._earlier.get(name.casefold(), [])
            if os.path.lexists(path):
                owners = owners or list(filter(None, [unrecorded_completion(self.out, name)]))
                self._check_replaceable(path, name, owners)
            for run in owners:
                if self.overwrite and not any(run is other for other in runs):
                    runs.append(run)
                    self._earlier |= {
                        n.casefold(): [run] for n in run.files if n.casefold() not in self._earlier
                    }
        return runs

    def _check_replaceable(self, path: Path, name: str, owners: list[Written]) -> None:
        if _identity(path) in self._inputs:
            raise InputError(
                f"The results would replace the input {path}, which even --overwrite does not. Choose another --out."
            )
        if not owners:
            raise InputError(
                f"{path} exists, and plant3d did not write it, so even --overwrite leaves it. "
                "Move it, or choose another --out."
            )
        if not self.overwrite:
            raise InputError(f"{path} exists. Choose another --out, or pass --overwrite.")
        spellings = ((run, own) for run in owners for own in run.files if own.casefold() == name.casefold())
        if not any(run.unchanged(self.out, own) for run, own in spellings):
            raise InputError(
                f"{path} was changed after plant3d wrote it, so even --overwrite leaves it. "
                "Move or delete it, or choose another --out."
            )

    def _commit(self, scratch: Path, written: list[str], superseded: list[Written]) -> None:
        runs, new = superseded + self._superseded(written), Written.of(scratch, written)
        old = {name: run for run in runs for name in run.files if run.unchanged(self.out, name)}
        # A calibration that this run applies, for one. It is still ours, for a later run to replace.
        read = {
            name: run.files[name] for name, run in old.items() if _identity(self.out / name) in self._inputs
        }
        new = Written(
            new.files | {n: d or Written.of(self.out, [n]).files[n] for n, d in read.items()}, new.record
        )
        new.save(scratch)
        records = {str(run.record) for run in (*runs, new) if run.record and (self.out / run.record).exists()}
        leaving = [*(name for name in old if name not in read), *records]
        for name in written if leaving else ():
            flush_to_disk(scratch / name)
        arriving = [str(new.record), *written]
        _move_all(
            [(self.out / name, scratch / ".old" / name) for name in leaving]
            + [(scratch / name, self.out / name) for name in arriving],
            self.out,
        )


@contextmanager
def result_folder(
    out: Path, overwrite: bool = False, inputs: Inputs = (), process: int = 0
) -> Iterator[ResultFolder]:
    """`out`, which no other command can write to meanwhile. Each `process` of one command has a lock of its own."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder to --out.")
    new, lock = not out.exists(), out / f"{UNFINISHED}lock{process or ''}"
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(lock).acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"Another run is writing to {out}. Wait for it, or choose another --out."
            ) from None
    try:
        with held:
            try:
                yield ResultFolder(out, overwrite, inputs)
            finally:
                with suppress(OSError):  # on Windows, releasing removes it
                    lock.unlink()
    finally:
        if new:
            with suppress(OSError):
                out.rmdir()


@contextmanager
def staged_results(
    out: Path, names: Collection[str], overwrite: bool = False, inputs: Inputs = ()
) -> Iterator[Path]:
    """`ResultFolder.staged`, for a command that writes everything at once. No file of `inputs` is ever replaced."""
    with result_folder(out, overwrite, inputs) as results, results.staged(names) as scratch:
        yield scratch


def _move_all(moves: Sequence[tuple[Path, Path]], out: Path) -> None:
    """Rename every file, or else none."""
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.replace(target)
    except BaseException as error:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                target.replace(source)
        if isinstance(error, PermissionError):
            locked = min(begun[-1] if begun else [out], key=lambda path: len(path.parts))
            raise InputError(
                f"{locked} cannot be replaced, so the earlier results stay. If another program has it open, close it."
            ) from error
        raise
    finally:
        emptied = {
            folder for move in moves for path in move for folder in path.parents if out in folder.parents
        }
        for folder in sorted(emptied, reverse=True):
            if not folder.name.startswith(UNFINISHED):
                with suppress(OSError):
                    folder.rmdir()


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for one file under any name, link or case."""
    with suppress(OSError):
        facts = path.stat()
        return facts.st_dev, facts.st_ino
    return None
