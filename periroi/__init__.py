"""Periocular recognition: from face photos to eye-corner regions, protocols, models and reports."""

import lazy_loader

from periroi import telemetry as telemetry

__version__ = "0.2.0"

# The names of __init__.pyi load on first use, so that `periroi --help` imports no image library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
