"""townlab's live apps, for `townlab app` or a notebook cell, and the course's small explorers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
