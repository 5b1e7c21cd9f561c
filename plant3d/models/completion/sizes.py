"""The check on point counts that upsampling networks share."""

from plant3d.errors import InputError


def upsampling_factor(target_points: int, source_points: int) -> int:
    """How many of the target points each source point must become."""
    factor, remainder = divmod(target_points, source_points)
    if remainder or factor < 1:
        raise InputError(
            f"This network cannot make {target_points} points: "
            f"set --model.target_points to a multiple of {source_points}."
        )
    return factor


def level_sizes(input_points: int) -> tuple[int, int]:
    """Centres in an encoder's two local levels: 512 and 128 for the published 2048 input points."""
    if input_points < 64 or input_points % 16:
        raise InputError(
            f"This network cannot take {input_points} points: "
            "set --model.input_points to a multiple of 16, at least 64."
        )
    return input_points // 4, input_points // 16
