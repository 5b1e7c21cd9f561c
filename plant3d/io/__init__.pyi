from .formats import can_write as can_write
from .outputs import atomic_folder as atomic_folder
from .outputs import atomic_path as atomic_path
from .paths import find_clouds as find_clouds
from .reading import read as read
from .reading import read_chunks as read_chunks
from .results import staged_results as staged_results
from .writing import write as write
