"""The course: check exercises, copy the chapters for students, and build the book."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
