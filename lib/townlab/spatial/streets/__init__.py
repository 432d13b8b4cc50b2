"""Routing on a city's own `[roads]`, for walking and driving.

network.py     `Streets`: places join the network, and routes are measured between them
segments.py    from lines to straight segments that share vertices
speeds.py      who may use a road, and how fast
index.py       the nearest segment to a point
hierarchy.py   shortest paths: SciPy's Dijkstra on a contracted graph
fitness.py     whether the streets reach the people, and the notes that say so
cache.py       keeps the last networks, since a study asks for the same one many times
"""
