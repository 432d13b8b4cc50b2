from . import explorers as explorers
from .apps import GrowthApp as GrowthApp
from .apps import MarketApp as MarketApp
from .apps import SitingApp as SitingApp
from .apps import WhatIfApp as WhatIfApp
