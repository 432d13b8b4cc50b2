"""From files as people really save them to checked layers. `townlab.city.load` drives it."""
