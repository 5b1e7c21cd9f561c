"""What every task's predictor has."""

from torch import nn


class Predictor(nn.Module):
    """A network with the steps before and after it, free of Lightning.

    Attributes:
        preparation: A frozen dataclass that says how the network's inputs are made, in use and by a DataModule alike.
    """

    network: nn.Module
    preparation: object
