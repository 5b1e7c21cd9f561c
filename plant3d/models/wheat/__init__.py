"""Networks from a description to an image, and from an image to a plant."""
