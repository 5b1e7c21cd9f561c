"""From a `Cloud` to any format."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from plant3d.cloud import Cloud
from plant3d.errors import InputError
from plant3d.io.clouds.formats import format_module
from plant3d.io.clouds.notes import sidecar_path
from plant3d.io.colour import standardise_colour
from plant3d.io.outputs import atomic_path


def write(cloud: Cloud, path: str | Path, overwrite: bool = False) -> None:
    """Write a cloud in the format that the suffix names. The file appears whole or not at all.

    Raises:
        InputError: If the file exists and `overwrite` is false, or the format cannot take the cloud.
        OSError: If the disk is full.
    """
    path = Path(path)
    with atomic_path(path, overwrite) as temporary:
        try:
            if not len(cloud) or not np.isfinite(cloud.xyz).all():
                raise InputError(
                    "the cloud is empty or has positions that are not finite. Select valid points."
                )
            standard = replace(cloud, attributes=standardise_colour(cloud.attributes))
            # A format with no room for its notes returns them.
            notes = format_module(path).write_cloud(standard, temporary)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if notes and notes.to_json():
            with atomic_path(sidecar_path(path), overwrite=True) as sidecar:
                sidecar.write_text(notes.to_json())
        elif notes:
            sidecar_path(path).unlink(missing_ok=True)  # it described an earlier file of this name
