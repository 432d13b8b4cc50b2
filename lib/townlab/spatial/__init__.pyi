from .places import Points as Points
from .travel import Travel as Travel
