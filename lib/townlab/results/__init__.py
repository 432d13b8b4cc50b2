"""What a run returns, and how it is saved.

result.py     `Result`, the base class of every model's result
report.py     a result as text and as HTML
storage.py    a result as a folder of files; tables.py writes and reads one table
replacing.py  which files of an earlier result a new one may replace
"""
