"""`plant3d orchard`."""
