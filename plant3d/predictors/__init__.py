"""Prediction without Lightning: prepare, network, finish."""
