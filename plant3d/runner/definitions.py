"""What an experiment's YAML file may hold."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from plant3d.errors import InputError
from plant3d.io.mappings import read_mapping
from plant3d.training.settings import flatten

Settings = Annotated[dict[str, Any], AfterValidator(flatten)]


class _WithSettings(BaseModel):
    """`settings` are flags of `plant3d.fit`; those under `presets` apply to one preset only."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    settings: Settings = {}
    presets: dict[Literal["paper", "small"], Settings] = {}

    def settings_for(self, preset: str) -> dict[str, Any]:
        return self.settings | next((found for name, found in self.presets.items() if name == preset), {})


class Row(_WithSettings):
    """One line of a table, or one for each seed.

    Attributes:
        paper: The paper's figures, by column.
        scans: The group of test scans to report, as named in `test_scores.csv`.
        read: If given, only these columns are filled, each with the named value of the run.
        base: The name of the table's base from which its run is warm-started.
    """

    name: str
    paper: dict[str, float] = {}
    seeds: list[int] = []
    scans: str = "all"
    read: dict[str, str] = {}
    base: str = ""


class Experiment(_WithSettings):
    """One table.

    Attributes:
        group: The W&B group of its runs and of the table; by default the file's name.
        columns: Each value to report, with its heading.
        plot: The columns to plot; by default the first two.
        against: A setting to plot them against, with a line for the rows whose names agree up to the last comma.
        curves: Logged values to plot against the step, for all rows together.
        gallery: Groups of test scans, from each of which one scan is shown as every row treats it.
        notes: Text to put under the table.
        bases: Runs that rows start from. Each is used at the presets for which it has settings, and is
            trained again for each of a row's seeds unless it sets its own.
    """

    title: str
    task: str
    group: str = ""
    columns: dict[str, str] = Field(min_length=1)
    rows: list[Row] = Field(min_length=1)
    plot: list[str] = []
    against: str = ""
    curves: list[str] = []
    gallery: list[str] = []
    notes: str = ""
    bases: dict[str, _WithSettings] = {}

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        used = {name for row in self.rows for name in (*row.paper, *row.read)} | set(self.plot)
        if unknown := sorted(used - self.columns.keys()):
            raise ValueError(f"{unknown[0]} is not among the columns")
        if self.against and any(self.against not in row.settings for row in self.rows):
            raise ValueError(f"not every row sets {self.against}")
        if unknown := sorted({row.base for row in self.rows} - {"", *self.bases}):
            raise ValueError(f"{unknown[0]} is not among the bases")
        if len({row.name for row in self.rows}) < len(self.rows):
            raise ValueError("two rows have the same name")
        return self


def read_definition[Definition: BaseModel](path: Path, kind: type[Definition]) -> Definition:
    """The file's contents, checked."""
    try:
        return kind.model_validate(read_mapping(path))
    except ValidationError as error:
        faults = (
            ": ".join(filter(None, [".".join(map(str, e["loc"])), e["msg"].removeprefix("Value error, ")]))
            for e in error.errors()
        )
        raise InputError(f"{path}: {'; '.join(faults)}. Correct the file; see docs/experiments.md.") from None
