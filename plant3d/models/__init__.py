"""Plain networks, grouped by job."""
