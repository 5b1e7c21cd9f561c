"""Data sets of samples, and their augmentation."""
