"""LightningModules: a loss, metrics and an optimiser around each predictor."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
