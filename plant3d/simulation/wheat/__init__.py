"""Simulated wheat, and photos of it."""
