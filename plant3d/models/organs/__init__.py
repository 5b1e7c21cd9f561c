"""Networks that tell a plant's organs apart."""
