from .citrus_lai import CitrusLAI as CitrusLAI
from .corn_completion import CornCompletion as CornCompletion
from .corn_organs import CornOrgans as CornOrgans
from .detection import CitrusDetection as CitrusDetection
from .detection import Detection as Detection
from .detection import WheatDetection as WheatDetection
from .wheat_reconstruction import WheatReconstruction as WheatReconstruction
