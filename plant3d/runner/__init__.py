"""Experiments and local sweeps. Each row or trial is a `plant3d.fit` subprocess."""
