"""The layouts of training data."""
