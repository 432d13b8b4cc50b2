from .areas import service_areas as service_areas
from .calibration.evidence import calibrate as calibrate
from .calibration.result import Calibration as Calibration
from .huff import Huff as Huff
from .places import Points as Points
from .travel import Travel as Travel
