"""Many runs on one problem.

analysis.py      what each analysis returns
comparisons.py   methods against each other: a race, the paper's Table 4 and its ablation
tradeoffs.py     coverage against the number of stores, and against competition
"""
