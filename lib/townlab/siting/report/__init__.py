"""What a run returns.

outcome.py   from a plan to its summary, tables and rasters
result.py    `SitingResult`
charts.py    its charts
maps.py      its maps
layout.py    fixed margins for the figures of every run
"""
