"""One policy for any city. The paper trains on the city that it is tested on; this is our addition.

policy.py            the network
training.py          trains it on generated cities, stores it and loads it
policy.safetensors   the weights that ship with townlab
"""
