from .clouds.formats import can_write as can_write
from .clouds.reading import read as read
from .clouds.reading import read_chunks as read_chunks
from .clouds.writing import write as write
from .outputs import atomic_folder as atomic_folder
from .outputs import atomic_path as atomic_path
from .paths import find_clouds as find_clouds
from .results import staged_results as staged_results
