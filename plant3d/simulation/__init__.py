"""Procedural plants, and the ways a scanner fails to see them whole."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
