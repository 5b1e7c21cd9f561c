"""The steps of `plant3d wheat`."""
