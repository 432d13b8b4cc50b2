from .ranking import rankings as rankings
from .ranking import top_cells as top_cells
