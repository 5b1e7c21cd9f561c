"""One corn plant: its frame, organs and traits."""
