from .corn import CornDataModule as CornDataModule
