"""Networks that draw boxes around crowns, leaves and ears."""
