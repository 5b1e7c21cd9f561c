"""`plant3d complete`, `traits` and `corn`."""
