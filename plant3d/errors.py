"""What the user is told: mistakes they can fix, and data that a format cannot hold."""

import functools
import io
import re
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

OUT_OF_MEMORY = re.compile(
    r"out of memory|can.t allocate memory|not enough memory|bad_alloc|unexpectedly terminated"
)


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


def failure_message(error: BaseException) -> str | None:
    """What to tell the user of an error that they can do something about; None for a fault of ours."""
    if isinstance(error, InputError | OSError):
        return str(error)
    # Libraries report that memory has run out through unrelated types.
    if isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and OUT_OF_MEMORY.search(str(error))
    ):
        return "Memory ran out. Close other programs, thin or crop the input, or in training lower --data.batch_size."
    return None


def exit_status(main: Callable[..., int]) -> Callable[..., int]:
    """Make a program end on the user's mistakes, a full or locked disk, or full memory, with a message and status 2."""

    @functools.wraps(main)
    def guarded(arguments: Sequence[str] | None = None) -> int:
        # A scheduler's request to stop, and a closed terminal, unwind like Ctrl-C: unfinished files are removed.
        stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
        stops = [stop for stop in stops if signal.getsignal(stop) != signal.SIG_IGN]  # as under nohup
        earlier = {stop: signal.signal(stop, signal.default_int_handler) for stop in stops}
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a file's name may be in any encoding
        try:
            return main(arguments)
        except BrokenPipeError:  # as when `head` has seen enough
            return 141
        except KeyboardInterrupt:
            return 130
        except Exception as error:
            if (message := failure_message(error)) is None:
                raise
            print(f"error: {message}", file=sys.stderr)
            return 2
        finally:
            for stop, handler in earlier.items():
                signal.signal(stop, handler)

    return guarded
