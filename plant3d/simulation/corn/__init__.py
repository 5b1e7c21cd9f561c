"""Simulated maize."""
