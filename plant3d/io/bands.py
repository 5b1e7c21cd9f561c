"""Which bands of an image are its red, green and blue, and which give vegetation indices."""

import re
from collections.abc import Sequence

from plant3d.errors import InputError

Bands = str | Sequence[str | int] | None
COLOURS = ("red", "green", "blue")
NOT_VISIBLE = re.compile(r"edge|nir|infra|thermal|lwir|swir|coastal|ndvi|ndre|^re$")
NEAR_INFRARED, RED_EDGE = re.compile(r"nir|near.?(ir|infra)|^infra"), re.compile(r"edge|^re$")


def colour_bands(descriptions: Sequence[str | None], roles: Sequence[str], given: Bands = None) -> list[int]:
    """Three band numbers, from 1.

    Args:
        descriptions: The names that the file gives its bands. They outrank `roles`, which writers often leave as
            red, green and blue whatever the bands hold.
        roles: GDAL's colour interpretations.
        given: The user's name for each band, in order, or the numbers of the red, green and blue ones.
    """
    if given:
        names = _listed(given)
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


def index_bands(
    descriptions: Sequence[str | None], roles: Sequence[str], given: Bands = None
) -> dict[str, list[int]]:
    """For `ndvi` and `ndre`, where the image has their bands: the numbers of the near infrared and of the other."""
    names = (
        _listed(given)
        if given and not _listed(given)[0].isdecimal()
        else [name or role for name, role in zip(descriptions, roles, strict=True)]
    )
    infrared, edge = (
        next((number for number, name in enumerate(names, start=1) if pattern.search(name.lower())), 0)
        for pattern in (NEAR_INFRARED, RED_EDGE)
    )
    others = {"ndvi": colour_bands(descriptions, roles, given)[0], "ndre": edge}
    return {
        index: [infrared, other] for index, other in others.items() if infrared and other not in (0, infrared)
    }


def _listed(given: str | Sequence[str | int]) -> list[str]:
    return re.findall(r"[^\s,;]+", given) if isinstance(given, str) else list(map(str, given))


def _named(names: Sequence[str]) -> list[int] | None:
    words = [
        set() if NOT_VISIBLE.search(name) else set(re.findall("[a-z]+", name))
        for name in map(str.lower, names)
    ]
    found = [
        [number for number, own in enumerate(words, start=1) if colour in own or own == {colour[0]}]
        for colour in COLOURS
    ]
    if any(NEAR_INFRARED.search(name.lower()) for name in names):  # many multispectral cameras have no blue
        found[2] = found[2] or found[1]
    return [numbers[0] for numbers in found] if all(found) else None
