"""A manifest: the table that says what each input file shows."""

from collections.abc import Collection, Sequence
from pathlib import Path, PureWindowsPath

from plant3d.errors import InputError

NUMBERED = "(_?(id|no|nr|number|name|label|code|barcode|tag|#))?"
PLANT_COLUMNS = (
    f"plant{NUMBERED}",
    f"pot{NUMBERED}",
    f"(sample|specimen|individual){NUMBERED}",
    "barcode",
    "id",
)


def rows_of(files: Sequence[Path], names: Sequence[str], manifest: Path) -> list[int]:
    """Each file's row. A row names a file by the end of its path, with or without its suffix."""
    listed: dict[tuple[str, ...], int] = {}
    for number, name in enumerate(names):
        if listed.setdefault(PureWindowsPath(name.casefold()).parts, number) != number:
            raise InputError(f"{manifest} lists {name} twice. Give each file one row.")
    rows, claimed = [], dict[int, Path]()
    for file in files:
        spellings = (
            PureWindowsPath(str(p).casefold()).parts
            for p in (file.absolute(), file.absolute().with_suffix(""))
        )
        ends = (parts[start:] for parts in spellings for start in range(len(parts)))
        if (found := next((listed[end] for end in ends if end in listed), None)) is None:
            raise InputError(f"{manifest} has no row for {file}. Add one, or leave that file out.")
        if claimed.setdefault(found, file) != file:
            raise InputError(
                f"{manifest}: {names[found]} could be {claimed[found]} or {file}. Add its folder."
            )
        rows.append(found)
    return rows


def other_cells(
    row: dict[str, str], used: Collection[str | None], ours: Collection[str]
) -> dict[str, str | None]:
    """The cells to copy into the tables, such as genotype. A column named like one of `ours` gets `given_`."""
    names = (
        name for name in row if name and " " not in name and name not in used
    )  # the rest are notes on headings
    return {f"given_{name}" if name in ours else name: dict.get(row, name) or None for name in names}
