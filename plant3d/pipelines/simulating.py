"""`plant3d simulate`: a data set to try things on."""

import math
from pathlib import Path
from pkgutil import resolve_name

from plant3d.errors import InputError
from plant3d.io import staged_results
from plant3d.io.outputs import files_under
from plant3d.io.provenance import SIMULATED, written_in

WRITERS = {  # by crop and kind: the function that writes them, and the most plants that it can manage
    ("corn", "plants"): ("corn.dataset:write_corn_dataset", math.inf),
    ("corn", "field"): ("corn.dataset:write_corn_field", 300),
    ("orchard", "plants"): ("orchard.dataset:write_tree_dataset", math.inf),
    ("orchard", "field"): ("orchard.dataset:write_survey", 400),
    ("orchard", "photos"): ("photo_sets:write_crown_photos", math.inf),
    ("wheat", "plants"): ("wheat.dataset:write_wheat_dataset", math.inf),
    ("wheat", "field"): ("wheat.dataset:write_wheat_trial", math.inf),
    ("wheat", "photos"): ("photo_sets:write_leaf_photos", math.inf),
}


def simulate(
    crop: str,
    out: str | Path,
    *,
    plants: int = 100,
    seed: int = 0,
    field: bool = False,
    photos: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write simulated plants, with labels and exact traits, in the layout that training reads.

    With `field`, write one plot or survey of about that many plants instead; with `photos`, that many photos with
    their boxes.
    """
    kind = "field" if field else "photos" if photos else "plants"
    if (crop, kind) not in WRITERS:
        crops = " or ".join(name for name, made in WRITERS if made == kind)
        raise InputError(f"There is no simulator for {crop!r} {kind}. Choose {crops}.")
    writer, most = WRITERS[crop, kind]
    if plants < 3 or seed < 0:
        raise InputError("Give --plants of at least 3, one for each split, and a --seed of 0 or more.")
    if plants > most:
        raise InputError(f"One simulated plot cannot hold {plants} plants. Give --plants up to {most}.")
    out = Path(out)
    present = {path.relative_to(out).as_posix() for path in files_under(out)}
    earlier = {name for run in written_in(out) for name in run.files if any(map(_is_simulated, run.files))}
    if present and not overwrite:
        raise InputError(f"{out} is not an empty folder. Choose another, or pass --overwrite to replace it.")
    if foreign := sorted(present - earlier):  # simulated plants must not pass for real ones beside them
        raise InputError(f"{out} holds {foreign[0]}, which is not simulated. Choose another --out.")
    with staged_results(out, present, overwrite) as folder:
        resolve_name(f"plant3d.simulation.{writer}")(folder, plants, seed)
    return out


def _is_simulated(name: str) -> bool:
    return SIMULATED.fullmatch(Path(name).name) is not None
