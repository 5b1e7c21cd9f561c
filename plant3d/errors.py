"""What the user is told: mistakes they can fix, and data that a format cannot hold."""


class InputError(ValueError):
    """A mistake in a file or setting. The message names the file, the cause and the fix."""


class DataLossWarning(UserWarning):
    """A file was written without something that its format cannot hold."""
