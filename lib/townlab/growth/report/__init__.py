"""What a run keeps and shows.

record.py    snapshots, and the log of passes and rounds
rasters.py   a run's maps, by name
outcome.py   the summary and tables of a finished run
notes.py     what the run assumed and left out
contents.py  views of what a result holds
result.py    `GrowthResult`, which adds the figures
charts.py    its charts
maps.py      its maps
layout.py    the margins and titles of both
"""
