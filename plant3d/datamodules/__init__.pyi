from .citrus import CitrusDataModule as CitrusDataModule
from .corn import CornDataModule as CornDataModule
from .detection import DetectionDataModule as DetectionDataModule
from .wheat import WheatDataModule as WheatDataModule
