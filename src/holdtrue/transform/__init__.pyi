from .api import Transformation as Transformation
from .findings.of_run import MOST_BREACHES as MOST_BREACHES
from .language.loading import by_name as by_name
