from .corn_completion import CornCompletion as CornCompletion
from .corn_organs import CornOrgans as CornOrgans
