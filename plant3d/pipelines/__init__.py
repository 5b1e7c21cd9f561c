"""A user's whole job, files in and files out: one function for each `plant3d` command."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
