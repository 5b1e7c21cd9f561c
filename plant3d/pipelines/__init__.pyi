from .completion import complete as complete
from .completion import complete_files as complete_files
from .evaluation import evaluate as evaluate
from .info import describe as describe
from .simulating import simulate as simulate
