"""Array work on clouds."""
