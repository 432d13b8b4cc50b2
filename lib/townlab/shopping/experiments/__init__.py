"""Work that takes many runs of the model.

modes.py        the paper's study: offline, online and hybrid learning over several seeds
temperature.py  reward against similarity to the log, at several of AWAC's temperatures
pretraining.py  training the policies that ship with townlab
"""
