"""`plant3d info`: what a cloud file holds."""

from pathlib import Path
from typing import Any

import numpy as np

from plant3d.cloud import Axis, Unit
from plant3d.io.clouds.reading import read_chunks
from plant3d.io.crs import parse_crs


def describe(path: str | Path, unit: Unit | None = None, up: Axis = "z") -> dict[str, Any]:
    """Summarise a cloud as plain values, reading it in chunks so that any size fits in memory.

    Returns:
        `file`; `points`; `dropped` (rows without a finite position); `synthetic` (added points);
        `min`, `max` and `size`, each x, y and z in the file's own units; `unit`, `z_unit` and `up`;
        `crs` (a code such as `EPSG:32649` where it has one, else WKT, or None) and `crs_name`;
        `attributes`, a list of names.
    """
    points = dropped = synthetic = 0
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    attributes: dict[str, None] = {}
    for chunk in read_chunks(path, unit, up):
        points += len(chunk)
        dropped += chunk.dropped
        synthetic += int(chunk.synthetic.sum())
        low = np.minimum(low, [values.min(initial=np.inf) for values in chunk.xyz.T])
        high = np.maximum(high, [values.max(initial=-np.inf) for values in chunk.xyz.T])
        attributes |= dict.fromkeys(chunk.attributes)
    crs = parse_crs(chunk.crs)
    code = crs.to_authority(min_confidence=90) if crs else None
    return {
        "file": str(path),
        "points": points,
        "dropped": dropped,
        "synthetic": synthetic,
        "min": low.tolist(),
        "max": high.tolist(),
        "size": (high - low).tolist(),
        "unit": chunk.unit,
        "z_unit": chunk.z_unit or chunk.unit,
        "up": up,
        "crs": ":".join(code) if code else chunk.crs,
        "crs_name": crs.name if crs else None,
        "attributes": list(attributes),
    }
