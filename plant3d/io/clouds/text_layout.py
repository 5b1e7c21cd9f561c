"""Where a text cloud's rows begin, what separates their values, and what the columns are called."""

import re
from dataclasses import dataclass
from itertools import takewhile

from plant3d.errors import InputError
from plant3d.io.clouds.columns import AXES, missing_axes, positional_names, standard_name, standard_names
from plant3d.io.tables.cells import COMMENT_MARKS, RowFormat, are_numbers, is_number, split_line
from plant3d.io.tables.spreadsheet import unescape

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
    cells = max((split_line(filled[0], mark) for mark in DELIMITERS), key=len)
    raise missing_axes(cells)


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells = cells[:-1]
    return cells


def _header_cells(line: str, delimiter: str | None) -> list[str] | None:
    cells = _trimmed(split_line(re.sub(r'^(\s*"?)(#+|//) *', r"\1", line), delimiter))
    return cells if set(AXES) <= set(map(standard_name, cells)) else None


def _with_header(lines: list[str], index: int, header: list[str]) -> TextLayout | None:
    """None if the line is rather a title that mentions x, y and z."""
    preamble = list(takewhile(lambda line: not _holds_values(line), lines[index + 1 :]))
    if any(_header_cells(line, mark) for line in preamble for mark in DELIMITERS):
        return None
    start = index + 1 + len(preamble)  # past a line of units or a count
    row = "".join(lines[start : start + 1])
    bare = _bare_row_format(row)
    if bare and _is_title(lines[index], header, bare.width):
        return None
    names = _column_names(header)
    axes = [list(standard_names(names).values()).index(axis) for axis in AXES]
    # The rows' separator can differ from the header's, as under `# x y z`.
    own = next(mark for mark in DELIMITERS if _header_cells(lines[index], mark))
    fitting = (mark for mark in (own, *DELIMITERS) if len(_trimmed(split_line(row, mark))) == len(names))
    form = RowFormat(next(fitting, own), len(names), axes)
    return TextLayout(start, form, names, True, header, _promised(lines[:start]))


def _is_title(line: str, words: list[str], width: int) -> bool:
    """Whether words between spaces read as `Plot 7 as X Y Z` or `X Y Z of plot 7`, above rows this wide."""
    if len(words) in (3, width) or len(line.lstrip("#/").split()) != len(words):
        return False
    first_axis = list(map(standard_name, words)).index("x")
    return first_axis == 0 or len(words) - first_axis == width or width == 3


def _column_names(header: list[str]) -> list[str]:
    shouted = "".join(header).isupper()
    names: list[str] = []
    for number, cell in enumerate(header, 1):
        name = unescape(cell.lower() if shouted else cell) or f"column_{number}"
        if name in names:
            raise InputError(f"has two columns called {name!r}. Rename or remove one.")
        names.append(name)
    return names


def _holds_values(line: str) -> bool:
    """Whether a line is meant as a row of numbers, well formed or not."""
    return not line.startswith(("# ", "//")) and sum(map(is_number, re.split(r'[\s;,|"]+', line))) >= 2


def _bare_row_format(line: str) -> RowFormat | None:
    splits = {delimiter: _trimmed(split_line(line, delimiter)) for delimiter in DELIMITERS}
    fits = [mark for mark, cells in splits.items() if len(cells) >= 3 and are_numbers(cells[:3])]
    if not fits:
        return None
    return RowFormat(fits[0], len(splits[fits[0]]), range(3))


def _without_header(lines: list[str], start: int, form: RowFormat, is_pts: bool) -> TextLayout:
    above = [line for line in lines[:start] if line.strip() and not line.startswith(COMMENT_MARKS)]
    if above:
        _check_not_a_table(above, form)
    # A malformed first row must be reported, not passed over as a title.
    malformed = (i for i in range(start) if re.match(r'["\s]*[-+]?\d', lines[i]) and _holds_values(lines[i]))
    start = next((i for i in malformed if _fits(lines[i], form)), start)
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
