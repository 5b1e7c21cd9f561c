from .cloud import Cloud as Cloud
from .errors import InputError as InputError
from .io import read as read
from .io import write as write
from .pipelines import complete as complete
from .pipelines import measure as measure
from .predictors.checkpoints import load_model as load_model
from .predictors.phenotyper import Phenotyper as Phenotyper
