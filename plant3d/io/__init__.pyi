from .formats import can_write as can_write
from .paths import atomic_folder as atomic_folder
from .paths import atomic_path as atomic_path
from .paths import find_clouds as find_clouds
from .paths import staged_results as staged_results
from .reading import read as read
from .reading import read_chunks as read_chunks
from .writing import write as write
