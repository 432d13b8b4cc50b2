"""A random-utility model of when and where people shop, estimated from a log.

It gives the default reward. Read the files in this order:

    habits.py      what a customer remembers of their own trips
    attraction.py  long-run shares from distance, size and brand: Huff's model
    signals.py     what everyone's trips show about stores: popularity, similarity, closure
    where.py       which store: a mixture of the customer's memories and those shares
    when.py        whether to shop in a slot
    baskets.py     how much is spent
    turnover.py    people who join, and a level of trade that holds
    prices.py      the response to promotions
    replay.py      going through a log in order, so that a prediction sees only the past
    fitting.py     all of these together
    settling.py    habits for people whom the log does not know, and after stores change
"""
