"""Replicates, sweeps, sensitivity, and the what-if that chains the three models."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
