from .completion import ChamferDistance as ChamferDistance
from .completion import CompletionScores as CompletionScores
from .completion import FScore as FScore
from .detection import DetectionScores as DetectionScores
from .generation import InceptionScore as InceptionScore
from .generation import RPrecision as RPrecision
from .lai import LaiScores as LaiScores
from .organs import LeafScores as LeafScores
