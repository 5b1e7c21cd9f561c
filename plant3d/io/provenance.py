"""Which files of a folder plant3d wrote. Only those may be replaced, and they are not taken for input."""

import csv
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from plant3d.errors import InputError
from plant3d.io.clouds.formats import MODULES
from plant3d.io.clouds.notes import sidecar_path
from plant3d.io.outputs import file_digest, file_stems, files_under
from plant3d.io.tables.spreadsheet import unescape

RECORDS = ".plant3d"
REPORT_TITLE = b"<title>plant3d "
SIMULATED = re.compile(
    r"sim_(\d{4}[\w-]*|station_\d+|cloud|ortho|truth|field_lai|manifest|sensors|stages)\.[\w.]+"
)
SIMULATED_SOURCE = re.compile(rb',simulated[,\r\n]|source"?: "?simulated')
TRAITS, WHEAT = {"leaf_area_m2", "synthetic_share"}, {"zadoks", "days_after_sowing", "degree_days"}
TABLE_COLUMNS = {  # of the tables that lie beside a report; one of the sets is among a table's columns
    "plants.csv": [TRAITS],
    "leaves.csv": [{"leaf", "area_m2", "synthetic_share"}],
    "plots.csv": [{"plot", "scanned_share"}],
    "missing.csv": [{"plant", "x", "y"}, {"tree", "x", "y"}],
    "trees.csv": [{"tree", "crown_volume_m3", "cover"}],
    "matches.csv": [{"reading", "status", "distance_m"}],
    "photos.csv": [WHEAT],
    "stages.csv": [WHEAT],
}


@dataclass(frozen=True)
class Written:
    """The files that one run wrote together: each one's digest by its path from their folder.

    Attributes:
        record: Where that list is kept. The first release kept none, and its digests are blank.
    """

    files: dict[str, str]
    record: str | None = None

    @classmethod
    def of(cls, folder: Path, names: Iterable[str]) -> Self:
        files = {name: file_digest(folder / name) for name in sorted(names)}
        return cls(
            files, f"{RECORDS}/{hashlib.sha256(json.dumps(list(files)).encode()).hexdigest()[:16]}.json"
        )

    def save(self, folder: Path) -> None:
        (folder / RECORDS).mkdir(exist_ok=True)
        (folder / str(self.record)).write_text(json.dumps({"files": self.files}, indent=0))

    def unchanged(self, folder: Path, name: str) -> bool:
        return (folder / name).is_file() and self.files[name] in ("", file_digest(folder / name))


def written_in(folder: Path) -> list[Written]:
    """Every run whose results were put into this folder."""
    runs = []
    for path in sorted((folder / RECORDS).glob("*.json")):
        with suppress(OSError, ValueError, LookupError, TypeError):  # its files then count as the user's
            files = {
                name: digest or "?" for name, digest in dict(json.loads(path.read_bytes())["files"]).items()
            }
            runs.append(Written(_inside(files), f"{RECORDS}/{path.name}"))
    recorded = {name for run in runs for name in run.files}
    for names in (
        _report_files(folder, recorded),
        _detection_files(folder, recorded),
        _simulated_files(folder),
    ):
        if files := {name: "" for name in names if name not in recorded and (folder / name).is_file()}:
            runs.append(Written(_inside(files)))
    return runs


def unrecorded_completion(folder: Path, name: str) -> Written | None:
    """The first release's `complete` left no report: its results are clouds of measured points, then added ones."""
    from plant3d.io.clouds.reading import read

    with suppress(InputError):
        added = read(folder / name).synthetic
        if added[-1] and not added[0]:
            beside = (name, f"{name}.png", str(sidecar_path(Path(name)).as_posix()))
            return Written({file: "" for file in beside if (folder / file).is_file()})
    return None


def _inside(files: dict[str, str]) -> dict[str, str]:
    paths = {name: PurePosixPath(name.replace("\\", "/")) for name in files}
    return {name: files[name] for name, path in paths.items() if not (path.root or ".." in path.parts)}


def _report_files(folder: Path, recorded: set[str]) -> Iterator[str]:
    """What the first release wrote with its `report.html`, as far as the tables name it."""
    if "report.html" in recorded or not (folder / "report.html").is_file():
        return
    with (folder / "report.html").open("rb") as file:
        if REPORT_TITLE not in file.read(1000):
            return
    tables = {
        name: rows
        for name, kinds in TABLE_COLUMNS.items()
        for columns in kinds
        if (rows := _rows(folder / name, columns)) is not None
    }
    yield from ("report.html", *tables)
    if "trees.csv" in tables:
        yield from ("trees.geojson", "calibration.ckpt")
        if exported := _rows(folder / "trees/trees.csv", {"image", "cloud", "image_from"}):
            yield "trees/trees.csv"
            yield from (f"trees/{row[column]}" for row in exported for column in ("image", "cloud"))
    photos = sorted((row["image"] for row in tables.get("photos.csv", [])), key=PurePosixPath)
    yield from (f"clouds/{stem}.laz" for stem in file_stems(name.rpartition(".")[0] for name in photos))
    if plants := tables.get("plants.csv"):
        names = [row["plant"] for row in plants]
        if "number" in plants[0]:
            yield from ("plants.laz", *(f"plants/{stem}.laz" for stem in file_stems(names)))
        elif "description" in plants[0]:
            yield from ("image.png", "plant.ply")
        else:
            for path in folder.iterdir():
                if path.stem in names and path.suffix.lower() in MODULES and _is_labelled(path):
                    yield from (path.name, sidecar_path(path).name)


def _detection_files(folder: Path, recorded: set[str]) -> Iterator[str]:
    columns = {"image", "xmin", "ymin", "xmax", "ymax", "label", "score"}
    if "boxes.csv" in recorded or not (folder / "overlays").is_dir():
        return
    if (rows := _rows(folder / "boxes.csv", columns)) is None:
        return
    # An image in which nothing was found has an overlay and no row.
    yield from ("boxes.csv", *(f"overlays/{path.name}" for path in folder.glob("overlays/*.jpg")))
    images = [row["image"] for row in rows]
    named = list(dict.fromkeys(images))
    for image, stem in zip(named, file_stems(name.rpartition(".")[0] for name in named), strict=True):
        yield from (f"crops/{stem}/{number + 1}.png" for number in range(images.count(image)))


def _simulated_files(folder: Path) -> Iterator[str]:
    """Of a data set that says it is simulated."""
    marks = {"plants.csv", "leaves.csv", "trees.csv", "photos.csv", "layout.geojson", "data.yaml"}
    marked = [
        n for n in marks if (folder / n).is_file() and SIMULATED_SOURCE.search((folder / n).read_bytes())
    ]
    if not (folder / "report.html").exists() and (marked or any(folder.glob("sim_*.csv"))):
        yield from marked
        yield from (
            p.relative_to(folder).as_posix() for p in files_under(folder) if SIMULATED.fullmatch(p.name)
        )


def _rows(path: Path, columns: set[str]) -> list[dict[str, str]] | None:
    """The rows of a table that has these columns."""
    with suppress(OSError, ValueError, csv.Error), path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, restval="")
        if columns <= set(rows.fieldnames or ()):
            return [{name: unescape(str(cell)) for name, cell in row.items()} for row in rows]
    return None


def _is_labelled(path: Path) -> bool:
    from plant3d.io.clouds.reading import read

    with suppress(InputError):
        return {"organ", "synthetic"} <= read(path).attributes.keys()
    return False
