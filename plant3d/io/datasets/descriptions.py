"""A wheat plant and its surroundings in words, and back."""

import re
from typing import Any, NamedTuple, Self

import numpy as np

from plant3d.errors import InputError

STAGES = ("seedling", "tillering", "jointing", "booting", "heading", "flowering", "ripe")
EXAMPLE = "booting wheat, 62 cm tall, 6 unfolded leaves, 21 °C"
LONGEST_TEXT = 1000
SYNONYMS = {
    r"seedlings?|emerging|emergence|young": "seedling",
    r"tillering": "tillering",
    r"jointing|stem elongation|elongating": "jointing",
    r"booting|boot|flag leaf": "booting",
    r"heading|headed|earing": "heading",
    r"flowering|anthesis|grain filling": "flowering",
    r"ripe|ripening|mature|maturity": "ripe",
}
NUMBER_WORDS = "no one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
NUMBER = r"(?<![\w.-])(-?\d+(?:[.,]\d+)?)\s*"
QUANTITIES = (  # a pattern, its field, and how its number becomes that field's
    (rf"{NUMBER}(?:cm|centimet(?:re|er)s?)\b", "height_cm", lambda n: n),
    (rf"{NUMBER}(?:mm|millimet(?:re|er)s?)\b", "height_cm", lambda n: n / 10),
    (rf"{NUMBER}(?:m|met(?:re|er)s?)\b", "height_cm", lambda n: n * 100),
    (rf"{NUMBER}(?:unfolded|expanded) lea(?:f|ves)\b", "unfolded_leaves", lambda n: n),
    (rf"{NUMBER}(?:folded|rolled) lea(?:f|ves)\b", "folded_leaves", lambda n: n),
    (rf"{NUMBER}lea(?:f|ves)\b", "leaves", lambda n: n),
    (rf"{NUMBER}(?:ears?|spikes?|heads?)\b", "ears", lambda n: n),
    (rf"{NUMBER}(?:days?(?: (?:after|since) sowing| old)?|das)\b", "days", lambda n: n),
    (rf"{NUMBER}(?:[°º]|deg(?:rees)?)?\s*f(?:ahrenheit)?\b", "temperature_c", lambda n: (n - 32) / 1.8),
    (rf"{NUMBER}(?:(?:[°º]|deg(?:rees)?)?\s*c(?:elsius)?\b|℃|degrees\b)", "temperature_c", lambda n: n),
    (rf"{NUMBER}%", "humidity_pct", lambda n: n),
)
FILLERS = set(
    "a an the and with at of in is has wheat plant stage tall high height temperature soil humidity moisture".split()  # noqa: SIM905
)
LIMITS = {
    "height_cm": (0.5, 200),
    "unfolded_leaves": (0, 60),
    "folded_leaves": (0, 20),
    "ears": (0, 20),
    "days": (0, 400),
    "temperature_c": (-30, 55),
    "humidity_pct": (0, 100),
}


class Description(NamedTuple):
    """Whatever is known; `days` count from sowing, and `humidity_pct` is the soil's."""

    stage: str | None = None
    height_cm: float | None = None
    unfolded_leaves: float | None = None
    folded_leaves: float | None = None
    ears: float | None = None
    days: float | None = None
    temperature_c: float | None = None
    humidity_pct: float | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Every word must be understood, so that none is silently ignored."""
        rest, found = " ".join(text[:LONGEST_TEXT].casefold().split()), dict[str, Any]()
        for number, word in enumerate(NUMBER_WORDS):
            rest = re.sub(rf"\b{word}\b", str(number), rest)
        rest = re.sub(r",(?=\d+\s*(?:un)?(?:fold|lea|ear))", ", ", rest)  # no count has decimals
        claims: list[tuple[str, Any]] = []
        for pattern, name, convert in QUANTITIES:
            claims += [
                (name, convert(float(number.replace(",", ".")))) for number in re.findall(pattern, rest)
            ]
            rest = re.sub(pattern, " ", rest)
        for pattern, stage in SYNONYMS.items():
            rest, times = re.subn(rf"\b(?:{pattern})\b", " ", rest)
            claims += [("stage", stage)] * times
        for name, value in claims:
            if found.setdefault(name, value) != value:
                raise _refusal(f"The text gives its {_spoken(name)} twice.")
        if unknown := [word for word in re.findall(r"\w+", rest) if word not in FILLERS]:
            raise _refusal(f"The word {unknown[0]!r} is not understood.")
        if len(text) > LONGEST_TEXT or not found:
            raise _refusal("The text is too long." if found else "The text says nothing about the plant.")
        if (leaves := found.pop("leaves", None)) is not None:
            growing = found.get("stage") in STAGES[:3] and leaves > 0
            found.setdefault("folded_leaves", leaves - found.get("unfolded_leaves", leaves - growing))
            found.setdefault("unfolded_leaves", leaves - found["folded_leaves"])
        for name, (lowest, highest) in LIMITS.items():
            if not lowest <= found.get(name, lowest) <= highest:
                raise _refusal(
                    f"Its {_spoken(name)} must be from {lowest} to {highest}, not {found[name]:g}."
                )
        return cls(**found)

    def text(self) -> str:
        def counted(number: float | None, one: str, many: str) -> str | None:
            return None if number is None else f"{number:.0f} {one if round(number) == 1 else many}"

        parts = [
            f"{self.stage or ''} wheat".strip(),
            counted(self.height_cm, "cm tall", "cm tall")
            if (self.height_cm or 10) >= 10
            else f"{self.height_cm:.1f} cm tall",
            counted(self.unfolded_leaves, "unfolded leaf", "unfolded leaves"),
            counted(self.folded_leaves, "folded leaf", "folded leaves"),
            counted(self.ears, "ear", "ears"),
            counted(self.days, "day after sowing", "days after sowing"),
            counted(self.temperature_c, "°C", "°C"),
            None if self.humidity_pct is None else f"{self.humidity_pct:.0f}% soil humidity",
        ]
        return ", ".join(filter(None, parts))

    def values(self) -> np.ndarray:
        """(8,) the fields in order, with the stage as its place among `STAGES`, and NaN for what is not known."""
        stage = STAGES.index(self.stage) if self.stage else None
        return np.array([stage, *self[1:]], np.float32)


def _spoken(name: str) -> str:
    return name.removesuffix("_cm").removesuffix("_c").removesuffix("_pct").replace("_", " ")


def _refusal(reason: str) -> InputError:
    return InputError(f'{reason} Write, for example, "{EXAMPLE}". The stages are {", ".join(STAGES)}.')
