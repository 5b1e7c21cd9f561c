"""Where a text cloud's rows begin, what separates their values, and what the columns are called."""

import re
from dataclasses import dataclass

from plant3d.errors import InputError
from plant3d.io.names import AXES, missing_axes, positional_names, standard_name, standard_names
from plant3d.io.rows import COMMENT_MARKS, RowFormat, is_missing, is_number, split_line
from plant3d.io.spreadsheet import unescape

DELIMITERS = (";", "\t", ",", "|", None)
PTS_COLUMNS = {4: ("intensity",), 7: ("intensity", "red", "green", "blue")}


@dataclass(frozen=True)
class TextLayout:
    """The shape of a text cloud.

    Attributes:
        start: The index of the first line after the title and header.
        form: How to read a row.
        names: A name for each column.
        named: False if these are only positions, `x`, `y`, `z`, `column_4`...
        header: The header's cells, to know it when it repeats.
        promised: The number on the count line, or 0.
    """

    start: int
    form: RowFormat
    names: list[str]
    named: bool
    header: list[str]
    promised: int


def count_in(cells: list[str]) -> int | None:
    """The number on a line that holds nothing else."""
    return int(cells[0]) if cells and cells[0].isdecimal() and not any(cells[1:]) else None


def find_layout(lines: list[str], is_pts: bool) -> TextLayout:
    """From the first lines of a file. A header wins over any title that looks like numbers."""
    for index, line in enumerate(lines):
        for delimiter in DELIMITERS:
            if header := _header_cells(line, delimiter):
                if layout := _with_header(lines, index, header):
                    return layout
                break
    for index, line in enumerate(lines):
        if form := _bare_row_format(line):
            return _without_header(lines, index, form, is_pts)
    filled = [line for line in lines if line.strip()]
    if not filled or _promised(filled) or filled[0].strip() == "0":
        raise InputError("holds no points. Export it again.")
    raise missing_axes(max((split_line(filled[0], mark) for mark in DELIMITERS), key=len))


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells = cells[:-1]
    return cells


def _header_cells(line: str, delimiter: str | None) -> list[str] | None:
    cells = _trimmed(split_line(re.sub(r'^(\s*"?)(#+|//) *', r"\1", line), delimiter))
    return cells if set(AXES) <= set(map(standard_name, cells)) else None


def _with_header(lines: list[str], index: int, header: list[str]) -> TextLayout | None:
    """None if the line is rather a title that mentions x, y and z."""
    names = _column_names(header)
    axes = [list(standard_names(names).values()).index(axis) for axis in AXES]
    is_title = len(lines[index].split()) == len(header)  # plain words; only a row that fits makes it a header
    for start in range(index + 1, len(lines)):
        splits = {delimiter: split_line(lines[start], delimiter) for delimiter in DELIMITERS}
        if any(_header_cells(lines[start], delimiter) for delimiter in DELIMITERS):
            return None
        for delimiter, cells in splits.items():
            if len(cells) > max(axes) and _are_coordinates([cells[axis] for axis in axes]):
                if is_title and len(_trimmed(cells)) != len(header) and axes != [0, 1, 2]:
                    return None
                # Lines passed over may be units or a count, but not points that failed to parse.
                start = next((i for i in range(index + 1, start) if _holds_values(lines[i])), start)
                form = RowFormat(delimiter, len(names), axes)
                return TextLayout(start, form, names, True, header, _promised(lines[:start]))
    if is_title and axes != [0, 1, 2]:
        return None
    delimiter = next(mark for mark in DELIMITERS if _header_cells(lines[index], mark))
    form = RowFormat(delimiter, len(names), axes)
    return TextLayout(index + 1, form, names, True, header, _promised(lines[:index]))


def _column_names(header: list[str]) -> list[str]:
    shouted = "".join(header).isupper()
    names: list[str] = []
    for number, cell in enumerate(header, 1):
        name = unescape(cell.lower() if shouted else cell) or f"column_{number}"
        if name in names:
            raise InputError(f"has two columns called {name!r}. Rename or remove one.")
        names.append(name)
    return names


def _are_coordinates(cells: list[str]) -> bool:
    return any(map(is_number, cells)) and all(is_number(cell) or is_missing(cell) for cell in cells)


def _holds_values(line: str) -> bool:
    """Whether a line starts like a row of numbers, well formed or not."""
    return re.match(r"""[\s"]*[-+]?[\d.,']*\d\S*?["\s]*[\s;,|]["\s]*[-+]?\d""", line) is not None


def _bare_row_format(line: str) -> RowFormat | None:
    splits = {delimiter: _trimmed(split_line(line, delimiter)) for delimiter in DELIMITERS}
    fits = [mark for mark, cells in splits.items() if len(cells) >= 3 and _are_coordinates(cells[:3])]
    if not fits:
        return None
    return RowFormat(fits[0], len(splits[fits[0]]), range(3))


def _without_header(lines: list[str], start: int, form: RowFormat, is_pts: bool) -> TextLayout:
    above = [line for line in lines[:start] if line.strip() and not line.startswith(COMMENT_MARKS)]
    if above:
        _check_not_a_table(above, form)
    start = next((i for i in range(start) if _holds_values(lines[i]) and _fits(lines[i], form)), start)
    promised = _promised(lines[:start])
    if (is_pts or promised) and form.width in PTS_COLUMNS:
        return TextLayout(start, form, [*AXES, *PTS_COLUMNS[form.width]], True, [], promised)
    return TextLayout(start, form, positional_names(form.width), False, [], promised)


def _fits(line: str, form: RowFormat) -> bool:
    return len(_trimmed(split_line(line, form.delimiter))) == form.width


def _check_not_a_table(above: list[str], form: RowFormat) -> None:
    """Numbers under a header without x, y and z are some other table, such as traits."""
    for line in above:
        cells = split_line(line, form.delimiter)
        if not _fits(line, form) or any(map(is_number, cells)):
            continue
        # Between spaces, a title can have as many words as there are columns.
        if form.delimiter or any("_" in cell or standard_name(cell) in AXES for cell in cells):
            raise missing_axes(cells)


def _promised(lines: list[str]) -> int:
    counts = [count_in(re.split(r"[;,|\t]", line.strip().replace('"', ""))) for line in lines]
    return next((count for count in reversed(counts) if count is not None), 0)
