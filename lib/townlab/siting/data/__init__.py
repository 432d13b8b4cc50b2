"""From a city to demand points and candidates.

geography.py    `Geography`: demand points, candidates and stores, and who reaches whom
from_city.py    makes one from a city's layers
routes.py       straight lines, streets or the city's table of distances
layers.py       population, amenities and roads on a grid (equations 1 to 4 and 15)
candidates.py   the grid of sites in a city that lists none
places.py       candidates or stores, and the search for the points near them
demand.py       the demand points for a column of the population, or for an objective
trips.py        the length of every trip from a demand point to a site
market.py       spend, and each store's pull by Huff's model
budget.py       what candidates cost
grouping.py     groups of demand points, which make a search quicker
pooling.py      the areas by which results are shown, under the privacy rule
"""
