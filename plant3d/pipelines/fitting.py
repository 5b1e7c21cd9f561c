"""`python -m plant3d.fit`, from Python."""

from collections.abc import Sequence

import pandas as pd
from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger

from plant3d.training.runs import train
from plant3d.training.settings import parse_run


def fit(
    flags: Sequence[str], callbacks: Sequence[Callback] = (), loggers: Sequence[Logger] = ()
) -> pd.DataFrame:
    """Train as these flags say, with your callbacks and loggers beside ours, and return the test scores."""
    return train(parse_run(flags), callbacks, loggers)
