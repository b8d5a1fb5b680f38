"""Put the same landmarks on many radiographs, from a few annotated examples."""

import lazy_loader

# Names load on first use (see __init__.pyi), so that `patchaam --help` need not wait for NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
