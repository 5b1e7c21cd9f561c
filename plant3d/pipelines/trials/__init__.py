"""What a trial adds to any crop: plots, lasting names and dates."""
