"""One colour convention: `red`, `green` and `blue` are uint8, from 0 to 255.

The rest of true 16-bit colour travels in the (N, 3) attribute `colour_low_byte`, which every format
carries like any other. So viewers see ordinary colour, and nothing is lost.
"""

import numpy as np

from plant3d.cloud import Cloud

CHANNELS = ("red", "green", "blue")
LOW_BYTE = "colour_low_byte"
FULL_STEP = 257  # 255 * 257 == 65535


def has_colour(attributes: dict[str, np.ndarray]) -> bool:
    return all(name in attributes for name in CHANNELS)


def colours_of(cloud: Cloud) -> np.ndarray:
    """(N, 3) bytes; mid-grey if the cloud has no colour."""
    if not has_colour(cloud.attributes):
        return np.full((len(cloud), 3), 128, np.uint8)
    return np.column_stack([cloud.attributes[name] for name in CHANNELS])


def colour_attributes(colours: np.ndarray) -> dict[str, np.ndarray]:
    """A cloud's attributes for (N, 3) bytes."""
    return dict(zip(CHANNELS, colours.T, strict=True))


def standardise_colour(attributes: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Bring 8-bit, 16-bit or 0-to-1 colour to the convention.

    Values that are none of these, such as reflectances with gaps, are kept as `red_value` and so on.
    """
    if not has_colour(attributes):
        return attributes
    channels = [attributes[name] for name in CHANNELS]
    if all(channel.dtype == np.uint8 and channel.ndim == 1 for channel in channels):
        return attributes
    levels = _integer_levels([c.view(np.uint8) if c.dtype == np.int8 else c for c in channels])
    if levels is None:
        return {f"{name}_value" if name in CHANNELS else name: values for name, values in attributes.items()}
    step = colour_step(levels)
    standard = dict(zip(CHANNELS, (levels if step == 1 else levels >> 8).astype(np.uint8), strict=True))
    if step is None:
        standard[LOW_BYTE] = np.ascontiguousarray(levels.astype(np.uint8).T)
    return attributes | standard


def _integer_levels(channels: list[np.ndarray]) -> np.ndarray | None:
    if any(channel.ndim != 1 or channel.dtype.kind not in "iuf" for channel in channels):
        return None
    values = np.stack(channels)
    top = values.max(initial=0)
    if not (values.min(initial=0) >= 0 and top <= 65535):
        return None
    if values.dtype.kind == "f":
        if top <= 1:
            values = values.astype(np.float64) * 65535
        elif top <= 255:
            values = values.astype(np.float64) * FULL_STEP
        values = values.round()
    return values.astype(np.uint16, copy=False)


def colour_step(levels: np.ndarray) -> int | None:
    """What 8-bit colour was multiplied by to give these uint16 levels; None if they use all 16 bits."""
    high, low = levels >> 8, levels & 255
    if not high.any():
        return 1
    if (high == low).all():
        return FULL_STEP
    return None if low.any() else 256


def widen_colour(attributes: dict[str, np.ndarray], step: int) -> dict[str, np.ndarray]:
    """Standard colour as uint16 levels: with its low bytes if there are any, else times `step`."""
    if not has_colour(attributes):
        return attributes
    wide = dict(attributes)
    low = wide.pop(LOW_BYTE, None)
    for index, name in enumerate(CHANNELS):
        high = wide[name].astype(np.uint16)
        wide[name] = high * step if low is None else high << 8 | low[:, index].astype(np.uint16)
    return wide
