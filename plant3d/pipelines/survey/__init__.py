"""The steps of `plant3d orchard`."""
