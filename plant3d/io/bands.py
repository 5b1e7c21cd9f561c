"""Which bands of an image are its red, green and blue."""

import re
from collections.abc import Sequence

from plant3d.errors import InputError

Bands = str | Sequence[str | int] | None
COLOURS = ("red", "green", "blue")
NOT_VISIBLE = re.compile(r"edge|nir|infra|thermal|lwir|swir|coastal|ndvi|ndre|^re$")


def colour_bands(descriptions: Sequence[str | None], roles: Sequence[str], given: Bands = None) -> list[int]:
    """Three band numbers, from 1.

    Args:
        descriptions: The names that the file gives its bands. They outrank `roles`, which writers often leave as
            red, green and blue whatever the bands hold.
        roles: GDAL's colour interpretations.
        given: The user's name for each band, in order, or the numbers of the red, green and blue ones.
    """
    if given:
        names = re.findall(r"[^\s,;]+", given) if isinstance(given, str) else list(map(str, given))
        if len(names) == 3 and all(name.isdecimal() and 1 <= int(name) <= len(roles) for name in names):
            return list(map(int, names))
        if len(names) in (len(roles), len(roles) - roles.count("alpha")) and (found := _named(names)):
            return found
        raise InputError(
            f"--bands must name each of its {len(roles)} bands, with red, green and blue among them, "
            "or give the numbers of those three, as in 3,2,1."
        )
    names = [name or "" for name in descriptions]
    if found := _named(names):
        return found
    bands = len(roles) - roles.count("alpha")
    if bands < 3 and len(roles) < 3:
        return [1, 1, 1]
    visible = not any(NOT_VISIBLE.search(name.lower()) for name in names[:3])
    if visible and (found := _named(roles) or ([1, 2, 3] if bands == 3 else None)):
        return found
    known = f" ({', '.join(name or '?' for name in names)})" if any(names) else ""
    raise InputError(
        f"it does not say which of its {len(roles)} bands{known} are red, green and blue. "
        "Name them in order, as in --bands blue,green,red,nir, or describe them in the file."
    )


def _named(names: Sequence[str]) -> list[int] | None:
    words = [
        set() if NOT_VISIBLE.search(name) else set(re.findall("[a-z]+", name))
        for name in map(str.lower, names)
    ]
    found = [
        [number for number, own in enumerate(words, start=1) if colour in own or own == {colour[0]}]
        for colour in COLOURS
    ]
    return [numbers[0] for numbers in found] if all(found) else None
