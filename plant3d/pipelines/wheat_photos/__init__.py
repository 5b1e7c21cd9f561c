"""`plant3d wheat` and `generate`."""
