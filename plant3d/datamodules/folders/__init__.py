"""Finding and splitting a folder's items."""
