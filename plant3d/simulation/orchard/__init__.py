"""Simulated orchards, and their UAV surveys."""
