from .corn_completion import CornCompletion as CornCompletion
