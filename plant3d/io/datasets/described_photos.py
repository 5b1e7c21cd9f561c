"""Described photos of wheat as `wheat_reconstruction` trains on them."""

from dataclasses import dataclass
from pathlib import Path

from plant3d.errors import InputError, naming
from plant3d.io.datasets.descriptions import Description
from plant3d.io.tables.reading import number_in, path_in, read_table

TABLE = "photos.csv"
GROWTH = ("age_past_flag_leaf", "tillers", "stature", "water")
MIDRIB_POINTS = 7


@dataclass(frozen=True)
class PhotoRecord:
    """One row of the table. Only the simulator knows a plant's `growth` and its organs' `shapes`."""

    image: Path
    cloud: Path
    description: Description
    plant: str
    split: str
    simulated: bool
    shapes: Path | None
    growth: tuple[float, ...] | None


def read_photo_set(source: Path) -> list[PhotoRecord]:
    """The rows of the table, or of the one in this folder."""
    path = source / TABLE if source.is_dir() else source
    records = []
    for row in read_table(path, "image"):
        if missing := [column for column in ("plant", "description", "cloud") if not row.get(column)]:
            raise InputError(f"{path}: {row['image']} has no {missing[0]}. Fill it in, or remove the row.")
        with naming(f"{path}, {row['image']}"):
            description = Description.parse(row["description"])
        grown = all(map(row.get, GROWTH))
        records.append(
            PhotoRecord(
                image=path_in(row, "image", path),
                cloud=path_in(row, "cloud", path),
                description=description,
                plant=row["plant"],
                split=row.get("split", "").lower(),
                simulated=row.get("source", "").lower() == "simulated",
                shapes=path_in(row, "shapes", path) if row.get("shapes") else None,
                growth=tuple(number_in(row, column, path, row["image"]) for column in GROWTH)
                if grown
                else None,
            )
        )
    if not records:
        raise InputError(f"{path} lists no photos.")
    return records
