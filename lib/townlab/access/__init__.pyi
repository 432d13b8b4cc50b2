from .result import AccessResult as AccessResult
from .running import run as run
from .settings import AccessSettings as AccessSettings
