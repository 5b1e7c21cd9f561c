"""What the user is told: mistakes they can fix, and data that a format cannot hold."""

import functools
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """A mistake in a file or setting. The message names the file, the cause and the fix."""


class DataLossWarning(UserWarning):
    """A file was written without something that its format cannot hold."""


def check_settings(section: str, checks: Iterable[tuple[str, object, bool, str]]) -> None:
    """Refuse the first setting that is not valid. A check is its name, value, validity and what is allowed."""
    for name, value, valid, allowed in checks:
        if not valid:
            raise InputError(f"--{section}.{name} must be {allowed}, not {value}.")


@contextmanager
def naming(file: object) -> Iterator[None]:
    """Put the file's name before the message of an `InputError` from code that only saw its contents."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def exit_status(main: Callable[..., int]) -> Callable[..., int]:
    """Make a program end on the user's mistakes, and on a full or locked disk, with one message and status 2."""

    @functools.wraps(main)
    def guarded(arguments: Sequence[str] | None = None) -> int:
        # A scheduler's request to stop unwinds like Ctrl-C, so that unfinished files are removed.
        earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return main(arguments)
        except BrokenPipeError:  # as when `head` has seen enough
            return 141
        except (InputError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130
        finally:
            signal.signal(signal.SIGTERM, earlier)

    return guarded
