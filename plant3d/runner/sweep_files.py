"""W&B's sweep files, as far as a grid or a random search needs them."""

import itertools
import math
import random
from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Distribution = Literal[
    "constant",
    "categorical",
    "int_uniform",
    "uniform",
    "q_uniform",
    "log_uniform_values",
    "q_log_uniform_values",
]


class Parameter(BaseModel):
    """The values that one setting may take."""

    model_config = ConfigDict(extra="forbid")

    value: Any = None
    values: list[Any] = []
    probabilities: list[float] | None = None
    distribution: Distribution | None = None
    min: int | float = math.nan
    max: int | float = math.nan
    q: int | float = Field(1, gt=0)

    @model_validator(mode="after")
    def _infer_distribution(self) -> Self:
        if "value" in self.model_fields_set:
            self.values = [self.value]
        if self.values:
            self.distribution = "categorical"
            if self.probabilities and len(self.probabilities) != len(self.values):
                raise ValueError("give a probability for each value")
        elif not self.min <= self.max or self.distribution in ("constant", "categorical"):
            raise ValueError("give `value`, `values`, or `min` and a larger `max`")
        elif self.distribution is None:
            self.distribution = "int_uniform" if type(self.min) is type(self.max) is int else "uniform"
        elif "log" in self.distribution and self.min <= 0:
            raise ValueError("a logarithmic range starts above 0")
        return self

    def grid(self) -> list[Any] | range | None:
        """Every value, or None if they cannot be listed."""
        if self.distribution == "int_uniform":
            return range(int(self.min), int(self.max) + 1)
        return self.values or None

    def draw(self, rng: random.Random) -> Any:
        if listed := self.grid():
            return rng.choices(listed, self.probabilities)[0]
        if "log" in str(self.distribution):
            value = math.exp(rng.uniform(math.log(self.min), math.log(self.max)))
        else:
            value = rng.uniform(self.min, self.max)
        return round(value / self.q) * self.q if str(self.distribution).startswith("q_") else value


class Goal(BaseModel):
    name: str
    goal: Literal["minimize", "maximize"] = "minimize"


class Sweep(BaseModel):
    """Keys that only W&B's server uses, such as `project` and `early_terminate`, are passed over."""

    name: str = ""
    program: str = "plant3d.fit"
    command: list[Any]
    method: Literal["grid", "random"]
    metric: Goal
    parameters: dict[str, Parameter] = Field(min_length=1)
    run_cap: int | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.metric.name.startswith("val/"):
            raise ValueError("the metric must be a validation score, such as val/cd, never a test score")
        if "plant3d.fit" not in self._words() or "${args}" not in self._words():
            raise ValueError("the command must run `-m plant3d.fit` and pass it ${args}")
        for name, parameter in self.parameters.items():
            if self.method == "grid" and parameter.grid() is None:
                raise ValueError(f"a grid needs `values` for {name}")
        return self

    def fixed_flags(self) -> list[str]:
        """What the command passes to every run."""
        words = self._words()
        return [word for word in words[words.index("plant3d.fit") + 1 :] if word != "${args}"]

    def trials(self, seed: int = 0) -> Iterator[dict[str, Any]]:
        """Settings to try. A random search has no end, and is the same every time, so that it can resume."""
        if self.method == "grid":
            for values in itertools.product(
                *(parameter.grid() or () for parameter in self.parameters.values())
            ):
                yield dict(zip(self.parameters, values, strict=True))
            return
        rng = random.Random(seed)
        while True:
            yield {name: parameter.draw(rng) for name, parameter in self.parameters.items()}

    def _words(self) -> list[str]:
        return [self.program if word == "${program}" else str(word) for word in self.command]
