from .citrus_detection import CitrusDetection as CitrusDetection
from .citrus_lai import CitrusLAI as CitrusLAI
from .corn_completion import CornCompletion as CornCompletion
from .corn_organs import CornOrgans as CornOrgans
from .detection import Detection as Detection
from .wheat_detection import WheatDetection as WheatDetection
from .wheat_reconstruction import WheatReconstruction as WheatReconstruction
