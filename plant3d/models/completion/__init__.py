"""Networks that complete a partial cloud of one plant."""
