from .corn import CornDataModule as CornDataModule
from .detection import DetectionDataModule as DetectionDataModule
from .citrus import CitrusDataModule as CitrusDataModule
