"""Keeping Lightning's advice and advertisements out of a user's terminal."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

NOISE = (
    ".*does not have many workers",
    ".*LeafSpec.*deprecated",
    ".*smaller than the logging interval",
    ".*will run with no optimizer",  # a regression is fitted in closed form
    ".*sync_dist=True",  # scores are gathered by their Metric before they are logged
)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Show only warnings that a user can act on."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        for pattern in NOISE:
            warnings.filterwarnings("ignore", pattern)
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
