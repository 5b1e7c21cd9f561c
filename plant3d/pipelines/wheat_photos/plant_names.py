"""Which plant a photo shows, going by its path. Where that is in doubt, photos are kept apart rather than merged."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import pandas as pd

from plant3d.io.paths import readable
from plant3d.io.tables.dates import DATE_IN_NAME

SOWN = re.compile(rf"[ _-]*sown[ _-]*{DATE_IN_NAME}", re.IGNORECASE)
MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
WHEN = rf"{DATE_IN_NAME}([ T_-]+\d\d[-_.:h]?\d\d[-_.:]?\d\d(\d\d\d)?(?!\d)|[ T_]\d\d[-.:h]\d\d(?!\d))?"
VIEWS = "side|top|front|back|left|right|view|angle|rot|deg|sv|tv|cam|camera|north|south|east|west|rgb|vis"
NO_PLANT = re.compile(  # words for a time, a view, or a camera's count of its pictures
    rf"(?<![a-z\d])((({VIEWS}|sideview|topview)[ _-]?)+\d*"
    r"|(day|das|dap|week|img|dsc[nf]?|pxl|photo|image|frame)[ _-]?\d+"
    rf"|\d+[ _-]?(deg|°|das|dap)|{MONTHS}|img|pxl|sim|copy)(?![a-z\d])|\(\d+\)",
    re.IGNORECASE,
)
PLANT = re.compile(
    r"(?<![a-z])(pot|plant|p)[ _#-]?\d+|(?<![a-z])(pot|plant)[ _-][a-z]{1,2}\d*$", re.IGNORECASE
)
CONTAINERS = ("images", "photos", "pictures", "raw", "jpg", "png", "tif", "dcim")
ANGLE_STEP = 5


def name_plants(paths: Sequence[Path], days: pd.Series) -> tuple[list[str], pd.Series]:
    """Each photo's plant, and whether that is only a guess from its file's name. `days` are the photos' dates."""
    folders = [_folders(path) for path in paths]
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False)))
    places = [
        _up_to_plant(tuple(n for n in own[shared:] if n.lower() not in CONTAINERS)) or own[-1:]
        for own in folders
    ]
    members: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for row, place in enumerate(places):
        members[place].append(row)
    keys, guessed = list(places), pd.Series(False, range(len(paths)))
    for place, rows in members.items():
        rests = [_bare(paths[row].stem) for row in rows]
        nested = len(members) > 1
        is_plant = any(PLANT.search(name) for name in place[-1:]) or SOWN.search(str(paths[rows[0]].parent))
        one_a_day = days[rows].notna().all() and days[rows].is_unique
        if any(
            PLANT.search(rest) and PLANT.findall(rest) != PLANT.findall("".join(place[-1:])) for rest in rests
        ):
            own = [_through_plant(rest) for rest in rests]
        elif is_plant or _are_angles(rests) or (one_a_day and len(set(rests)) == len(rests) > 1):
            continue
        elif len(set(rests)) > 1 or (rests[0] and not nested):
            own, guessed[rows] = rests, len(set(rests)) > 1
        elif not (nested or one_a_day) and all(
            re.search(r"(img|dsc|pxl)", paths[r].stem, re.I) for r in rows
        ):
            own, guessed[rows] = [readable(paths[row].stem) for row in rows], len(rows) > 1
        else:
            continue
        for row, name in zip(rows, own, strict=True):
            keys[row] = (*(place if nested else ()), name) if name else place
    short = len({key[-1:] for key in keys}) == len(set(keys))
    return ["/".join(key[-1:] if short else key) for key in keys], guessed


def _bare(name: str) -> str:
    return NO_PLANT.sub("", re.sub(WHEN, "", SOWN.sub("", readable(name)))).strip(" _-.")


def _folders(path: Path) -> tuple[str, ...]:
    """The names above the photo that may tell its plant."""
    names: list[str] = []
    for name in filter(None, map(_bare, path.absolute().parent.parts[1:])):
        if not (name.lower() in CONTAINERS and names and PLANT.search(names[-1])):
            names.append(name)
    return tuple(names)


def _up_to_plant(folders: tuple[str, ...]) -> tuple[str, ...]:
    """Folders below one that is called a plant or pot hold its views."""
    return folders[
        : max((i + 1 for i, name in enumerate(folders) if PLANT.search(name)), default=len(folders))
    ]


def _through_plant(rest: str) -> str:
    """`pot3_120` is a view of `pot3`. Other endings, as in `pot3_wet`, tell plants apart."""
    return re.sub(r"(?<=\d)[ _-]+(0+|\d?\d[05])$", "", rest)


def _are_angles(rests: list[str]) -> bool:
    angles = {int(rest) for rest in rests if rest.isdecimal()}
    return (
        all(map(str.isdecimal, rests))
        and 0 in angles
        and all(a % ANGLE_STEP == 0 and a < 360 for a in angles)
    )
