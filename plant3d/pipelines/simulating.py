"""`plant3d simulate`: a data set to try things on."""

from pathlib import Path

from plant3d.errors import InputError
from plant3d.io import atomic_folder
from plant3d.simulation.corn_dataset import write_corn_dataset, write_corn_field

CROPS = {"corn": (write_corn_dataset, write_corn_field)}
MOST_IN_A_FIELD = 300


def simulate(
    crop: str,
    out: str | Path,
    *,
    plants: int = 100,
    seed: int = 0,
    field: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write simulated plants, with labels and exact traits, in the layout that training reads.

    With `field`, write the scans of one plot of about that many plants instead.
    """
    if crop not in CROPS:
        raise InputError(f"There is no simulator for {crop!r}. Choose {' or '.join(CROPS)}.")
    if plants < 3 or seed < 0:
        raise InputError("Give --plants of at least 3, one for each split, and a --seed of 0 or more.")
    if field and plants > MOST_IN_A_FIELD:
        raise InputError(f"Four stations cannot scan {plants} plants. Give --plants up to {MOST_IN_A_FIELD}.")
    out = Path(out)
    if overwrite and out.is_dir():
        foreign = [p for p in out.rglob("*") if p.is_file() and not _is_simulated(p)]
        if foreign:
            raise InputError(f"{out} holds {foreign[0].name}, which is not simulated. Choose another --out.")
    with atomic_folder(out, overwrite) as folder:
        CROPS[crop][field](folder, plants, seed)
    return out


def _is_simulated(path: Path) -> bool:
    if path.name in ("plants.csv", "leaves.csv"):
        return b",simulated," in path.read_bytes()
    if path.name == "layout.geojson":
        return b'"source": "simulated"' in path.read_bytes()
    return path.name.startswith(("sim_", "."))
