"""The course: check exercises, copy the chapters for students, and build the book.

source.py     find and read the notebooks
checking.py   check a student's answer
copying.py    copy the chapters, with or without solutions
executing.py  run a chapter, and store its outputs
book.py       build static HTML pages from those outputs
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
