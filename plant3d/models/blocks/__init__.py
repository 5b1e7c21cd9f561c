"""Layers that several networks share. Points are (B, N, 3) and their features (B, N, C): channels last."""
