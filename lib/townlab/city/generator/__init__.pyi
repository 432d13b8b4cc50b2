from .customers import draw_customers as draw_customers
from .generate import generate_city as generate_city
from .habits import CLUSTERS as CLUSTERS
from .history import LAND_CLASSES as LAND_CLASSES
from .log import add_log as add_log
