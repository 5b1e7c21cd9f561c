from .citrus_lai import CitrusDataModule as CitrusDataModule
from .corn import CornDataModule as CornDataModule
from .detection import DetectionDataModule as DetectionDataModule
from .wheat_reconstruction import WheatDataModule as WheatDataModule
