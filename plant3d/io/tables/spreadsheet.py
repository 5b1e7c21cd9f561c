"""Keeping text as text in a spreadsheet, which would run `=cmd()` and turn `007` into 7."""

from plant3d.io.tables.cells import is_missing, is_number

RISKY_STARTS = ("=", "+", "-", "@", "\t", "\r")


def escape(text: str) -> str:
    """Put an apostrophe before text that would be taken for a formula, a number or a gap."""
    return f"'{text}" if _needs_escape(text) else text


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_escape(cell[1:]) else cell


def _needs_escape(text: str) -> bool:
    text = text.lstrip("'")
    return text.startswith(RISKY_STARTS) or is_number(text) or is_missing(text)
