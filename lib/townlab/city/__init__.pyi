from .city import City as City
from .city import coordinates as coordinates
from .generator import generate_city as generate_city
from .grid import Grid as Grid
from .grid import Raster as Raster
from .land import Land as Land
from .load import load_city as load_city
from .load import make_city as make_city
