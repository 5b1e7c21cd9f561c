"""Differentiable operations on batches of clouds and grids, with nothing to build. See docs/ops.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
