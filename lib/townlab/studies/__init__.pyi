from .chain import what_if as what_if
from .chain_result import WhatIfResult as WhatIfResult
from .result import StudyResult as StudyResult
from .running import run as run
from .running import run_file as run_file
from .settings import Study as Study
from .settings import WhatIfSettings as WhatIfSettings
from .statistics import mean_interval as mean_interval
