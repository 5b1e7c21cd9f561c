"""The steps of `plant3d corn`, and what a trial adds to its tables."""
