"""Guess from names what each file in a folder is, for `townlab new`. Reading a city never guesses.

A guess is written only where one answer fits. Anything doubtful is a TO DO that lists the choices.

    layers.py   which file is which table of city.toml
    columns.py  which column is which key
    land.py     which raster is a land map, a population or a driver
    guesses.py  the classes that hold the answers
"""
