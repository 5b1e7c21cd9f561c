"""The one exception that means the user can fix it."""


class InputError(ValueError):
    """A mistake in a file or setting. The message names the file, the cause and the fix."""
