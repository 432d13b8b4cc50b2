"""What a user can do with a simulation between steps.

Each function here whose first argument is `self` is a method of `Simulation`.

state.py        the parts of a simulation, and how to copy, restore and reset them
editing.py      opening, closing and resizing stores, and changing live settings
inspection.py   snapshots, one customer's next decision, curves, maps and notes
checkpoints.py  taking the policy out, and saving and resuming a run
"""
