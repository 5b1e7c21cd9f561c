"""Estimators of one tree's leaf area index."""
